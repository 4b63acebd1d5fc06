package dev.gda.gpu.driver;

import dev.gda.api.GdaException;
import java.util.Locale;
import java.util.function.IntSupplier;

/**
 * One context of the driver, shared by all in this process who use it. It is made current round each call, so any
 * thread may call, and the thread's own context is left as it was. Thread-safe.
 */
public final class Context {
    public final Driver driver;
    public final long handle;
    public final int device;
    public final String pciAddress;
    public final Streams streams = new Streams(this);
    public final Modules modules = new Modules(this);
    public final Copies copies;
    final Imports imports = new Imports(this);

    // Guarded by Contexts.
    int users = 1;
    boolean retainsPrimary;

    Context(Driver driver, long handle) {
        this.driver = driver;
        this.handle = handle;
        this.device = (int) result(Call.CURRENT_DEVICE);
        this.pciAddress = driver.text(Call.DEVICE_PCI, device).toLowerCase(Locale.ROOT);
        this.copies = new Copies(this);
    }

    public Context retain() {
        return driver.contexts.retain(this);
    }

    public void release() {
        driver.contexts.release(this);
    }

    public int status(Call call, long... arguments) {
        return within(() -> driver.status(call, arguments));
    }

    public void call(Call call, long... arguments) {
        driver.check(call, status(call, arguments));
    }

    /** Makes a call whose first argument is where its result goes. */
    public long result(Call call, long... rest) {
        return driver.result(call, out -> status(call, prepend(out, rest)));
    }

    /** Allocates with {@link Call#ALLOCATE} or {@link Call#ALLOCATE_PINNED}. */
    public long allocate(Call call, long bytes) {
        int flags = driver.value(call == Call.ALLOCATE ? Constant.FINE_GRAINED : Constant.PINNED_FOR_ALL);
        streams.runPutOff();
        return driver.result(call, out -> {
            int status = status(call, out, bytes, flags);
            if (status == driver.value(Constant.OUT_OF_MEMORY)) {
                throw new GdaException(
                        "Cannot allocate " + bytes + " bytes "
                                + (call == Call.ALLOCATE ? "on" : "of pinned memory for") + " GPU " + device
                                + ": there is not that much free. Close other buffers; their memory comes back once no kernel runs.");
            }
            return status;
        });
    }

    /** Pins whole host pages. Unpinning may wait for kernels, and cannot be put off: the address may be reused at once. */
    public Attachment pin(long address, long bytes, boolean readOnly) {
        return driver.pins.pin(this, address, bytes, readOnly);
    }

    /** Returns whether kernels here can use loads, stores and atomics on the GPU at this PCI address. */
    public boolean canMap(String otherPciAddress) {
        if (otherPciAddress.equals(pciAddress)) {
            return true;
        }
        int other = driver.contexts.deviceAt(otherPciAddress);
        int attribute = driver.value(Constant.PEER_ATOMICS);
        return other >= 0
                && Driver.resultOr(0, out -> driver.status(Call.PEER_ATTRIBUTE, out, attribute, device, other)) != 0;
    }

    /** Nothing in the call may block a virtual thread, which could go on on another carrier. */
    int within(IntSupplier call) {
        long before = driver.isHip() ? Driver.resultOr(0, out -> driver.status(Call.CURRENT_DEVICE, out)) : 0;
        driver.check(Call.ENTER, driver.status(Call.ENTER, handle));
        try {
            return call.getAsInt();
        } finally {
            driver.status(driver.isHip() ? Call.ENTER : Call.LEAVE, before);
        }
    }

    void destroy() {
        streams.close();
        modules.unload();
        copies.close();
    }

    private static long[] prepend(long first, long[] rest) {
        long[] all = new long[rest.length + 1];
        all[0] = first;
        System.arraycopy(rest, 0, all, 1, rest.length);
        return all;
    }
}
