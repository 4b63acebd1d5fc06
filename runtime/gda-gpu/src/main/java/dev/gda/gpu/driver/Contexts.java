package dev.gda.gpu.driver;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The contexts of a driver that are in use. Whoever gets one here calls {@link SharedContext#release}. Thread-safe. */
public final class Contexts {
    private static final Map<Driver, Contexts> BY_DRIVER = new ConcurrentHashMap<>();

    private final Driver driver;
    private final List<SharedContext> live = new ArrayList<>();
    private final SharedContext.Common common = new SharedContext.Common(
            live, new PinnedPages(), new ArgumentOwners(), new Allocations(), new HostAtomics());

    private Contexts(Driver driver) {
        this.driver = driver;
    }

    /** Returns those of {@link Driver#get}. */
    public static Contexts get() {
        return BY_DRIVER.computeIfAbsent(Driver.get(), Contexts::new);
    }

    /** Returns the context that libraries on the CUDA runtime use too. HIP has no others, and names them by device. */
    public SharedContext primary(int device) {
        synchronized (common) {
            int count = driver.deviceCount();
            if (device < 0 || device >= count) {
                throw new IllegalArgumentException("There is no GPU " + device + ": they go from 0 to " + (count - 1));
            }
            if (driver.isHip()) {
                return share(device);
            }
            long handle = driver.result(
                    DriverCall.RETAIN_PRIMARY, out -> driver.status(DriverCall.RETAIN_PRIMARY, out, device));
            try {
                SharedContext context = share(handle);
                if (context.retainsPrimary) {
                    driver.status(DriverCall.RELEASE_PRIMARY, device);
                }
                context.retainsPrimary = true;
                return context;
            } catch (RuntimeException e) {
                driver.status(DriverCall.RELEASE_PRIMARY, device);
                throw e;
            }
        }
    }

    public SharedContext adopt(long handle) {
        synchronized (common) {
            if (handle == 0 && !driver.isHip()) {
                throw new IllegalArgumentException(
                        "A CUDA context cannot be 0. Use Gpu.open for a GPU's primary context.");
            }
            return driver.isHip() ? primary(Math.clamp(handle, -1, Integer.MAX_VALUE)) : share(handle);
        }
    }

    /** Returns a context on the GPU that owns this memory. */
    SharedContext owning(long address) {
        synchronized (common) {
            int device = driver.deviceOf(address);
            if (device < 0) {
                throw new IllegalArgumentException(
                        "0x" + Long.toHexString(address) + " is not an address of GPU memory");
            }
            return live.stream()
                    .filter(context -> context.device == device)
                    .findFirst()
                    .map(SharedContext::retain)
                    .orElseGet(() -> primary(device));
        }
    }

    /** Returns a context from which a copy can reach the GPU at this PCI address, if any can. */
    SharedContext nearest(String pciAddress) {
        synchronized (common) {
            for (SharedContext context : live) {
                if (context.canMap(pciAddress)) {
                    return context.retain();
                }
            }
            int device = driver.deviceAt(pciAddress);
            return device < 0 && !live.isEmpty() ? live.getFirst().retain() : primary(Math.max(0, device));
        }
    }

    private SharedContext share(long handle) {
        for (SharedContext context : live) {
            if (context.handle == handle) {
                return context.retain();
            }
        }
        SharedContext context = new SharedContext(driver, handle, common);
        live.add(context);
        return context;
    }
}
