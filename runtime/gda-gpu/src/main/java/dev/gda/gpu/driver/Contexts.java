package dev.gda.gpu.driver;

import java.util.ArrayList;
import java.util.List;

/** The contexts of a driver that are in use. Whoever gets one here calls {@link Context#release}. Thread-safe. */
public final class Contexts {
    private final Driver driver;
    private final List<Context> live = new ArrayList<>();

    Contexts(Driver driver) {
        this.driver = driver;
    }

    /** Returns the context that libraries on the CUDA runtime use too. HIP has no others, and names them by device. */
    public synchronized Context primary(int device) {
        int count = driver.deviceCount();
        if (device < 0 || device >= count) {
            throw new IllegalArgumentException("There is no GPU " + device + ": they go from 0 to " + (count - 1));
        }
        if (driver.isHip()) {
            return share(device);
        }
        long handle = driver.result(Call.RETAIN_PRIMARY, out -> driver.status(Call.RETAIN_PRIMARY, out, device));
        try {
            Context context = share(handle);
            if (context.retainsPrimary) {
                driver.status(Call.RELEASE_PRIMARY, device);
            }
            context.retainsPrimary = true;
            return context;
        } catch (RuntimeException e) {
            driver.status(Call.RELEASE_PRIMARY, device);
            throw e;
        }
    }

    public synchronized Context adopt(long handle) {
        if (handle == 0 && !driver.isHip()) {
            throw new IllegalArgumentException("A CUDA context cannot be 0. Use Gpu.open for a GPU's primary context.");
        }
        return driver.isHip() ? primary(Math.clamp(handle, -1, Integer.MAX_VALUE)) : share(handle);
    }

    /** Returns a context on the GPU that owns this memory. */
    synchronized Context owning(long address) {
        int device = deviceOf(address);
        if (device < 0) {
            throw new IllegalArgumentException("0x" + Long.toHexString(address) + " is not an address of GPU memory");
        }
        return live.stream()
                .filter(context -> context.device == device)
                .findFirst()
                .map(this::retain)
                .orElseGet(() -> primary(device));
    }

    /** Returns a context from which a copy can reach the GPU at this PCI address, if any can. */
    synchronized Context nearest(String pciAddress) {
        for (Context context : live) {
            if (context.canMap(pciAddress)) {
                return retain(context);
            }
        }
        int device = deviceAt(pciAddress);
        return device < 0 && !live.isEmpty() ? retain(live.getFirst()) : primary(Math.max(0, device));
    }

    /** Returns the GPU that owns an address, or -1. */
    public int deviceOf(long address) {
        int attribute = driver.value(Constant.POINTER_DEVICE);
        return (int) Driver.resultOr(-1, out -> driver.status(Call.POINTER_ATTRIBUTE, out, attribute, address));
    }

    /** Returns -1 if this process cannot see that GPU. */
    int deviceAt(String pciAddress) {
        for (int device = driver.deviceCount() - 1; device >= 0; device--) {
            if (driver.text(Call.DEVICE_PCI, device).equalsIgnoreCase(pciAddress)) {
                return device;
            }
        }
        return -1;
    }

    synchronized Context retain(Context context) {
        if (context.users == 0) {
            throw new IllegalStateException("This GPU is closed");
        }
        context.users++;
        return context;
    }

    synchronized void release(Context context) {
        if (--context.users == 0) {
            live.remove(context);
            context.destroy();
            if (context.retainsPrimary) {
                driver.status(Call.RELEASE_PRIMARY, context.device);
            }
        }
    }

    private Context share(long handle) {
        for (Context context : live) {
            if (context.handle == handle) {
                return retain(context);
            }
        }
        Context context = new Context(driver, handle);
        live.add(context);
        return context;
    }
}
