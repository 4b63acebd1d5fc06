package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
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
        return allocate(call, bytes, call == DriverCall.ALLOCATE ? Constant.FINE_GRAINED : Constant.PINNED_FOR_ALL);
    }

    /** As {@link #allocate(DriverCall, long)}, with these flags. */
    public long allocate(DriverCall call, long bytes, Constant flags) {
        return driver.result(call, out -> {
            int status = status(call, out, bytes, driver.value(flags));
            if (flags == Constant.UNCACHED && status == driver.value(Constant.INVALID_VALUE)) {
                status = status(call, out, bytes, driver.value(Constant.FINE_GRAINED));
            }
            if (status == driver.value(Constant.OUT_OF_MEMORY)) {
                throw new GdaException(
                        "Cannot allocate " + bytes + " bytes "
                                + (call == DriverCall.ALLOCATE ? "on" : "of pinned memory for") + " GPU " + device
                                + ": there is not that much free. Close other buffers; their memory comes back once no kernel runs.");
            }
            return status;
        });
    }

    /** Returns whether loads and stores may reach the GPU at this PCI address. Of a hidden one, only trying tells. */
    public boolean canMap(String otherPciAddress) {
        int other = otherPciAddress.equals(pciAddress) ? -1 : driver.deviceAt(otherPciAddress);
        return other < 0 || hasToPeer(Constant.PEER_ACCESS, other);
    }

    /** Returns whether kernels here have atomics on what they map of the GPU at this PCI address. */
    public boolean hasAtomicsOn(String otherPciAddress) {
        if (otherPciAddress.equals(pciAddress)) {
            return true;
        }
        int other = driver.deviceAt(otherPciAddress);
        return other < 0
                ? Nvml.hasAtomics(driver, pciAddress, otherPciAddress)
                : hasToPeer(Constant.PEER_ATOMICS, other);
    }

    /** Returns whether running kernels see a NIC's writes in the order in which they came, with no flush. */
    public boolean ordersNicWrites() {
        if (driver.isHip()) {
            // HIP has no such attribute. Before gfx94 a NIC's writes can linger in the host data path's cache.
            return driver.attribute(device, Constant.MAJOR) == 9 && driver.attribute(device, Constant.MINOR) >= 4;
        }
        int attribute = driver.value(Constant.WRITES_ORDERING);
        return Driver.resultOr(0, out -> driver.status(DriverCall.DEVICE_ATTRIBUTE, out, attribute, device))
                >= driver.value(Constant.ORDERED_FOR_OWNER);
    }

    /** Returns whether this is AMD memory whose caches hide others' writes from a running kernel. */
    public boolean isCoarseGrained(long address) {
        if (!driver.has(DriverCall.POINTER_INFO)) {
            return false;
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment info = arena.allocate(Constant.POINTER_INFO_BYTES.hip, Long.BYTES);
            info.set(JAVA_INT, 0, Constant.POINTER_INFO_BYTES.hip);
            return driver.status(DriverCall.POINTER_INFO, address, info.address(), 0, 0, 0) == 0
                    && (info.get(JAVA_INT, Constant.POINTER_INFO_FLAGS.hip) & Constant.COARSE_GRAINED.hip) != 0;
        }
    }

    /** One allocation, or one handle's worth of virtual memory. */
    record Extent(long start, long bytes) {}

    /** Returns the extent round an address, which is empty if the driver does not know it. */
    Extent extentOf(long address) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(JAVA_LONG, 2);
            return status(DriverCall.ADDRESS_RANGE, out.address(), out.address() + Long.BYTES, address) == 0
                    ? new Extent(out.getAtIndex(JAVA_LONG, 0), out.getAtIndex(JAVA_LONG, 1))
                    : new Extent(address, 0);
        }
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

    private boolean hasToPeer(Constant attribute, int other) {
        int which = driver.value(attribute);
        return Driver.resultOr(0, out -> driver.status(DriverCall.PEER_ATTRIBUTE, out, which, device, other)) != 0;
    }

    private static long[] prepend(long first, long[] rest) {
        long[] all = new long[rest.length + 1];
        all[0] = first;
        System.arraycopy(rest, 0, all, 1, rest.length);
        return all;
    }
}
