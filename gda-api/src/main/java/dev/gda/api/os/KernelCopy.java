package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.PieceList;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * Copies by the kernel, which answers a missing page with a short count where a load or store would raise SIGBUS. Each
 * returns whether all bytes went. The segment must be native, and cannot be freed during the call. Thread-safe.
 */
public final class KernelCopy {
    /** Linux's IOV_MAX. */
    public static final int MOST_PIECES = 1024;

    private static final MemorySegment PREAD = Libc.function("pread");
    private static final MemorySegment READ_PROCESS = Libc.function("process_vm_readv");
    private static final MemorySegment WRITE_PROCESS = Libc.function("process_vm_writev");
    private static final ThreadLocal<MemorySegment> VECTORS =
            ThreadLocal.withInitial(() -> Arena.ofAuto().allocate(JAVA_LONG, 4));
    private static final ThreadLocal<MemorySegment> LISTS =
            ThreadLocal.withInitial(() -> Arena.ofAuto().allocate(JAVA_LONG, 4L * MOST_PIECES));
    private static final int SELF = Libc.call("getpid");

    /** Some sandboxes forbid cross-memory attach even within a process. With no vectors the call only tests that. */
    static final boolean MAY_ATTACH =
            Libc.call("process_vm_readv", SELF) == 0 && Libc.call("process_vm_writev", SELF) == 0;

    private KernelCopy() {}

    /** Reads from a position in a file. */
    public static boolean fromFile(int descriptor, long position, MemorySegment to, long offset, long bytes) {
        long done = 0;
        for (long step = 1; done < bytes && step > 0; done += Math.max(0, step)) {
            long at = to.address() + offset + done;
            step = Libc.invokeHolding(to, PREAD, descriptor, at, bytes - done, position + done, 0, 0);
        }
        return done == bytes;
    }

    /** Reads from an address in another process, by cross-memory attach. */
    public static boolean fromProcess(int process, long address, MemorySegment to, long offset, long bytes) {
        return attach(READ_PROCESS, to, to.address() + offset, process, address, bytes);
    }

    /**
     * As the other form, for up to {@link #MOST_PIECES} in one system call, to an address that the caller keeps alive.
     * It takes those from {@code start} up to {@code end}, which count from the two addresses.
     */
    public static boolean fromProcess(int process, long from, long to, PieceList pieces, int start, int end) {
        MemorySegment vectors = LISTS.get();
        int count = end - start;
        long bytes = 0;
        for (int at = start, here = 0, there = 2 * count; at < end; at++) {
            vectors.setAtIndex(JAVA_LONG, here++, to + pieces.dest(at));
            vectors.setAtIndex(JAVA_LONG, here++, pieces.length(at));
            vectors.setAtIndex(JAVA_LONG, there++, from + pieces.source(at));
            vectors.setAtIndex(JAVA_LONG, there++, pieces.length(at));
            bytes += pieces.length(at);
        }
        long remote = vectors.address() + 2L * count * Long.BYTES;
        return Libc.invokeHolding(vectors, READ_PROCESS, process, vectors.address(), count, remote, count, 0) == bytes;
    }

    /** Copies into an address of this process, or out of it. It needs {@link #MAY_ATTACH}. */
    static boolean within(boolean in, long address, MemorySegment other, long offset, long bytes) {
        // The kernel pins the pages of the "remote" side, which a file's may not allow.
        return attach(in ? READ_PROCESS : WRITE_PROCESS, other, address, SELF, other.address() + offset, bytes);
    }

    private static boolean attach(
            MemorySegment function, MemorySegment held, long local, int process, long remote, long bytes) {
        MemorySegment vectors = VECTORS.get();
        long done = 0;
        for (long step = 1; done < bytes && step > 0; done += Math.max(0, step)) {
            vectors.setAtIndex(JAVA_LONG, 0, local + done);
            vectors.setAtIndex(JAVA_LONG, 1, bytes - done);
            vectors.setAtIndex(JAVA_LONG, 2, remote + done);
            vectors.setAtIndex(JAVA_LONG, 3, bytes - done);
            step = Libc.invokeHolding(
                    held, function, process, vectors.address(), 1, vectors.address() + 2 * Long.BYTES, 1, 0);
        }
        return done == bytes;
    }
}
