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
    private static final int MOST_VECTORS = 1024;

    private static final long VECTOR_BYTES = 2 * Long.BYTES;

    /** The kernel pins pages anew for each remote vector, which takes as long as copying about this much. */
    private static final long LONGEST_GAP = 4096;

    /** A list's scratch memory has the local vectors, the remote ones, and then room for a gap. */
    private static final long GAP_OFFSET = 2 * MOST_VECTORS * VECTOR_BYTES;

    private static final MemorySegment PREAD = Libc.function("pread");
    private static final MemorySegment READ_PROCESS = Libc.function("process_vm_readv");
    private static final MemorySegment WRITE_PROCESS = Libc.function("process_vm_writev");
    private static final ThreadLocal<MemorySegment> VECTORS =
            ThreadLocal.withInitial(() -> Arena.ofAuto().allocate(JAVA_LONG, 4));
    private static final ThreadLocal<MemorySegment> LISTS =
            ThreadLocal.withInitial(() -> Arena.ofAuto().allocate(GAP_OFFSET + LONGEST_GAP, 4096));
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
     * As the other form, for the pieces from {@code start} up to {@code end}, which count from the two addresses. The caller
     * keeps the destination alive. What lies between two sources may be read too, and dropped.
     */
    public static boolean fromProcess(int process, long from, long to, PieceList pieces, int start, int end) {
        MemorySegment scratch = LISTS.get();
        for (int at = start; at < end; ) {
            int locals = 0;
            int remotes = 0;
            long bytes = 0;
            long spanStart = 0;
            long spanEnd = 0;
            for (; at < end && locals < MOST_VECTORS - 1; at++) {
                long source = from + pieces.source(at);
                long gap = source - spanEnd;
                if (remotes == 0 || gap < 0 || gap > LONGEST_GAP) {
                    spanStart = source;
                    remotes++;
                } else if (gap > 0) {
                    setVector(scratch, locals++, scratch.address() + GAP_OFFSET, gap);
                    bytes += gap;
                }
                spanEnd = source + pieces.length(at);
                setVector(scratch, MOST_VECTORS + remotes - 1, spanStart, spanEnd - spanStart);
                setVector(scratch, locals++, to + pieces.dest(at), pieces.length(at));
                bytes += pieces.length(at);
            }
            long remote = scratch.address() + MOST_VECTORS * VECTOR_BYTES;
            if (Libc.invokeHolding(scratch, READ_PROCESS, process, scratch.address(), locals, remote, remotes, 0)
                    != bytes) {
                return false;
            }
        }
        return true;
    }

    private static void setVector(MemorySegment vectors, int index, long address, long bytes) {
        vectors.set(JAVA_LONG, index * VECTOR_BYTES, address);
        vectors.set(JAVA_LONG, index * VECTOR_BYTES + Long.BYTES, bytes);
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
