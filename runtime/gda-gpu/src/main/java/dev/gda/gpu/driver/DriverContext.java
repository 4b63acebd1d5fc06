package dev.gda.gpu.driver;

import dev.gda.api.GdaException;
import java.util.Locale;
import java.util.function.IntSupplier;

/**
 * The calls on one context of the driver. It is made current round each call, so any
 * thread may call, and the thread's own context is left as it was. Thread-safe.
 */
public class DriverContext {
    public final Driver driver;
    public final long handle;
    public final int device;
    public final String pciAddress;

    DriverContext(Driver driver, long handle) {
        this.driver = driver;
        this.handle = handle;
        this.device = (int) result(DriverCall.CURRENT_DEVICE);
        this.pciAddress = driver.text(DriverCall.DEVICE_PCI, device).toLowerCase(Locale.ROOT);
    }

    public final int status(DriverCall call, long... arguments) {
        return within(() -> driver.status(call, arguments));
    }

    public final void call(DriverCall call, long... arguments) {
        driver.check(call, status(call, arguments));
    }

    /** Makes a call whose first argument is where its result goes. */
    public final long result(DriverCall call, long... rest) {
        return driver.result(call, out -> status(call, prepend(out, rest)));
    }

    /** Allocates with {@link DriverCall#ALLOCATE} or {@link DriverCall#ALLOCATE_PINNED}. */
    public long allocate(DriverCall call, long bytes) {
        int flags = driver.value(call == DriverCall.ALLOCATE ? Constant.FINE_GRAINED : Constant.PINNED_FOR_ALL);
        return driver.result(call, out -> {
            int status = status(call, out, bytes, flags);
            if (status == driver.value(Constant.OUT_OF_MEMORY)) {
                throw new GdaException(
                        "Cannot allocate " + bytes + " bytes "
                                + (call == DriverCall.ALLOCATE ? "on" : "of pinned memory for") + " GPU " + device
                                + ": there is not that much free. Close other buffers; their memory comes back once no kernel runs.");
            }
            return status;
        });
    }

    /** Returns whether kernels here can use loads, stores and atomics on the GPU at this PCI address. */
    public boolean canMap(String otherPciAddress) {
        if (otherPciAddress.equals(pciAddress)) {
            return true;
        }
        int other = driver.deviceAt(otherPciAddress);
        int attribute = driver.value(Constant.PEER_ATOMICS);
        return other >= 0
                && Driver.resultOr(0, out -> driver.status(DriverCall.PEER_ATTRIBUTE, out, attribute, device, other))
                        != 0;
    }

    /** Nothing in the call may block a virtual thread, which could go on on another carrier. */
    int within(IntSupplier call) {
        long before = driver.isHip() ? Driver.resultOr(0, out -> driver.status(DriverCall.CURRENT_DEVICE, out)) : 0;
        driver.check(DriverCall.ENTER, driver.status(DriverCall.ENTER, handle));
        try {
            return call.getAsInt();
        } finally {
            driver.status(driver.isHip() ? DriverCall.ENTER : DriverCall.LEAVE, before);
        }
    }

    private static long[] prepend(long first, long[] rest) {
        long[] all = new long[rest.length + 1];
        all[0] = first;
        System.arraycopy(rest, 0, all, 1, rest.length);
        return all;
    }
}
