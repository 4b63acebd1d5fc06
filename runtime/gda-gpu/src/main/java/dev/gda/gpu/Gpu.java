package dev.gda.gpu;

import dev.gda.api.GpuMemory;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.gpu.driver.Constant;
import dev.gda.gpu.driver.Driver;
import dev.gda.gpu.driver.DriverCall;
import dev.gda.gpu.driver.GpuSession;
import dev.gda.gpu.driver.SharedContext;
import dev.gda.gpu.layout.Headers;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One NVIDIA or AMD GPU: its memory, streams and kernels. Thread-safe, and it leaves a thread's current context alone.
 * Each rank opens its own, also where ranks are threads that share a GPU.
 */
public final class Gpu implements AutoCloseable {
    private final SharedContext context;
    private final GpuSession session;

    private Gpu(SharedContext context) {
        this.context = context;
        this.session = new GpuSession(context);
    }

    /** Returns why no GPU can be used, or null if one can. */
    public static @Nullable String obstacle() {
        try {
            Driver.get();
            return null;
        } catch (ProviderUnavailableException e) {
            return e.getMessage();
        }
    }

    /** Returns how many GPUs there are, which is 0 without a driver. */
    public static int count() {
        return obstacle() == null ? Driver.get().deviceCount() : 0;
    }

    /**
     * Opens a GPU's primary context, which libraries on the CUDA runtime use too.
     *
     * @throws ProviderUnavailableException if there is no driver or no GPU
     */
    public static Gpu open(int index) {
        return new Gpu(SharedContext.primary(index));
    }

    /** Works in the caller's {@code CUcontext}, which must outlive this and all made from it. HIP takes a device's index. */
    public static Gpu adopt(long context) {
        return new Gpu(SharedContext.adopt(context));
    }

    /** Writes the device headers into a folder, to be given to nvcc or hipcc with {@code -I}. It needs no GPU. */
    public static void writeHeaders(Path folder) throws IOException {
        Headers.writeTo(folder);
    }

    public GpuMemory.Kind kind() {
        return context.driver.kind();
    }

    public int index() {
        return context.device;
    }

    /** Returns the context, as {@link #adopt} takes it. */
    public long handle() {
        session.requireOpen();
        return context.handle;
    }

    public String name() {
        return context.driver.text(DriverCall.DEVICE_NAME, context.device);
    }

    /** Returns where it sits, such as {@code 0000:3b:00.0}. */
    public String pciAddress() {
        return context.pciAddress;
    }

    /** Returns its family of instruction sets, such as {@code sm_90}, or {@code gfx94} for all of MI300. */
    public String architecture() {
        return (kind() == GpuMemory.Kind.HIP ? "gfx" : "sm_")
                + context.driver.attribute(context.device, Constant.MAJOR)
                + context.driver.attribute(context.device, Constant.MINOR);
    }

    public int multiprocessors() {
        return context.driver.attribute(context.device, Constant.MULTIPROCESSORS);
    }

    /** Returns how many of those the copies of a proxy or a simulated NIC take. Kernels that wait for them leave these free. */
    public int multiprocessorsForCopies() {
        return Math.min(context.copyKernel.blocks(), multiprocessors());
    }

    public int warpSize() {
        return context.driver.attribute(context.device, Constant.WARP_SIZE);
    }

    /** Allocates zeroed memory, aligned to 256 bytes. */
    public GpuBuffer allocate(long bytes) {
        session.requireOpen();
        return GpuBuffer.allocate(session, requireSize(bytes), Constant.FINE_GRAINED);
    }

    /** As {@link #allocate}, for memory that others write while kernels run. AMD's GPUs then do not cache it. */
    public GpuBuffer allocateUncached(long bytes) {
        session.requireOpen();
        return GpuBuffer.allocate(session, requireSize(bytes), Constant.UNCACHED);
    }

    /**
     * Names memory that another library has allocated on this GPU. It stays the caller's, and must outlive the result.
     *
     * @throws IllegalArgumentException if the driver does not know the range as this GPU's
     */
    public GpuBuffer adoptMemory(long address, long bytes) {
        session.requireOpen();
        if (requireSize(bytes) > 0 && !(owns(address) && owns(address + bytes - 1))) {
            throw new IllegalArgumentException(
                    bytes + " bytes at 0x" + Long.toHexString(address) + " are not all memory of " + this);
        }
        return GpuBuffer.adopt(session, address, bytes);
    }

    /** Allocates zeroed host memory that kernels can read and write. */
    public PinnedMemory allocatePinned(long bytes) {
        session.requireOpen();
        return new PinnedMemory(session, requireSize(bytes));
    }

    /** Returns a new stream, which does not wait for the default one. */
    public GpuStream createStream() {
        session.requireOpen();
        return new GpuStream(session, context.streams.create(), true);
    }

    /** Works on the caller's stream of this context; 0 is the default one. Close the result before destroying the stream. */
    public GpuStream adoptStream(long handle) {
        session.requireOpen();
        return new GpuStream(session, context.streams.adopt(handle), false);
    }

    /**
     * Compiles and loads CUDA or HIP C++17, which may include {@code <gda/gin.h>} and {@code <gda/shmem.h>}. Loading
     * waits for running kernels, but the same source and options are compiled and loaded once for all ranks in a process.
     *
     * @throws IllegalArgumentException with the compiler's messages, if it does not compile
     */
    public GpuProgram compile(String source, String... options) {
        session.requireOpen();
        return new GpuProgram(session, context.modules.compile(source, List.of(options)));
    }

    /** As {@link #compile}, for what nvcc or hipcc made: a cubin, a fatbin, PTX or a code object. */
    public GpuProgram load(byte[] image) {
        session.requireOpen();
        return new GpuProgram(session, context.modules.load(image));
    }

    /** Closes what was made from it. Windows and contexts keep what they need until their job closes. */
    @Override
    public void close() {
        session.close();
    }

    @Override
    public String toString() {
        return session.toString();
    }

    private boolean owns(long address) {
        return context.driver.deviceOf(address) == context.device;
    }

    private static long requireSize(long bytes) {
        if (bytes < 0) {
            throw new IllegalArgumentException("A size must not be negative, and this is " + bytes);
        }
        return bytes;
    }
}
