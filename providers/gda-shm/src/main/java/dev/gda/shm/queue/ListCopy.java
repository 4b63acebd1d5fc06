package dev.gda.shm.queue;

import dev.gda.api.GdaException;
import dev.gda.api.os.KernelCopy;
import dev.gda.api.os.Memmove;
import dev.gda.shm.region.LocalRegion;
import dev.gda.shm.region.PeerFile;
import dev.gda.shm.region.PeerRegion;
import dev.gda.shm.region.RequestError;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Objects;

/**
 * The pieces of {@link dev.gda.api.QueuePair#tryCopyPieces} between two regions. Where one is in host memory they are copied in runs,
 * each with one check and one fence, and with the {@link SplitCopier}'s help. That stops at whatever would fail or wait,
 * and leaves it to an ordinary post.
 */
final class ListCopy {
    static final int WORDS = 3;

    /** One run is one write, which deregistration may have to wait for. */
    private static final long RUN_BYTES = 16 << 20;

    private final boolean isGet;
    private final LocalRegion local;
    private final PeerRegion remote;
    private final long destBase;
    private final long sourceBase;
    private final long[] pieces;
    private long runBytes;

    ListCopy(
            boolean isGet, LocalRegion local, long localAddress, PeerRegion remote, long remoteAddress, long[] pieces) {
        this.isGet = isGet;
        this.local = local;
        this.remote = remote;
        this.destBase = isGet ? localAddress - local.address : remoteAddress - remote.address;
        this.sourceBase = isGet ? remoteAddress - remote.address : localAddress - local.address;
        this.pieces = pieces;
    }

    /** Tells whether it is a list for one kernel, with all of it in range. */
    boolean isForGpu() {
        return local.gpu != null
                && remote.gpu != null
                && pieces.length > WORDS
                && endOfRun(0, Long.MAX_VALUE, Long.MAX_VALUE) == pieces.length
                && runBytes > 0;
    }

    /** Returns how many of the leading pieces it has copied. */
    int copyOnHost(DataPath path, KernelGets kernel, SplitCopier copier) {
        int process = kernel.processOf(remote);
        boolean withGpu = (local.gpu != null && remote.mapped != null) || (local.plain != null && remote.gpu != null);
        boolean byKernel = isGet && (process != 0 || remote.file != null);
        if (withGpu ? pieces.length == WORDS : local.plain == null || (remote.mapped == null && !byKernel)) {
            return 0;
        }
        int done = 0;
        try {
            while (done + WORDS <= pieces.length) {
                int end = endOfRun(done, RUN_BYTES, withGpu ? RUN_BYTES : SplitCopier.SHORTEST - 1);
                if (end > done
                        ? !copyRun(path, copier, process, done, end)
                        : withGpu || !copyLong(path, kernel, copier, done)) {
                    break;
                }
                done = Math.max(end, done + WORDS);
            }
        } catch (RequestError | GdaException | IllegalStateException reportedByThePost) {
            // The piece that is next meets the same.
        }
        return done / WORDS;
    }

    /** Sets {@link #runBytes}. A run ends before a piece that is out of range or too long. */
    private int endOfRun(int start, long mostBytes, long longestPiece) {
        long destRoom = (isGet ? local.size : remote.size) - destBase;
        long sourceRoom = (isGet ? remote.size : local.size) - sourceBase;
        long left = mostBytes;
        int at = start;
        for (; at + WORDS <= pieces.length; at += WORDS) {
            long to = pieces[at];
            long from = pieces[at + 1];
            long bytes = pieces[at + 2];
            if ((to | from | bytes | (left - bytes) | (longestPiece - bytes)) < 0
                    || to > destRoom - bytes
                    || from > sourceRoom - bytes) {
                break;
            }
            left -= bytes;
        }
        runBytes = mostBytes - left;
        return at;
    }

    private boolean copyRun(DataPath path, SplitCopier copier, int process, int start, int end) {
        SplitCopier.Work work = (first, count) -> {
            int from = start + WORDS * (int) first;
            int upTo = from + WORDS * (int) count;
            if (local.gpu != null || remote.gpu != null) {
                return copyWithGpu(from, upTo);
            }
            return remote.mapped != null
                    ? copyMapped(from, upTo)
                    : remote.file != null ? readFile(remote.file, from, upTo) : attach(process, from, upTo);
        };
        return guarded(path, copier, (end - start) / WORDS, runBytes, work, start, end);
    }

    private boolean copyLong(DataPath path, KernelGets kernel, SplitCopier copier, int at) {
        long bytes = pieces[at + 2];
        if (endOfRun(at, bytes, bytes) == at) {
            return false;
        }
        boolean whole = true;
        for (long done = 0; whole && done < bytes; done += RUN_BYTES) {
            long to = destBase + pieces[at] + done;
            long from = sourceBase + pieces[at + 1] + done;
            long run = Math.min(RUN_BYTES, bytes - done);
            SplitCopier.Work work = (first, count) -> {
                Memmove.copyOut(source(), from + first, dest(), to + first, count);
                return true;
            };
            whole = remote.mapped == null
                    ? kernel.tryGet(local, local.address + to, remote, remote.address + from, run)
                    : guarded(path, copier, run, run, work, at, at + WORDS);
        }
        return whole;
    }

    /** Does work on the pieces from {@code start} up to {@code end} as one request. */
    private boolean guarded(
            DataPath path, SplitCopier copier, long units, long bytes, SplitCopier.Work work, int start, int end) {
        boolean moved;
        local.memory.hold();
        try {
            if (!(isGet ? path.beginRead(remote) : path.beginWrite(remote))) {
                return false;
            }
            moved = copier.copy(units, bytes, work);
        } finally {
            path.endWrite();
            local.memory.drop();
        }
        // A reader does not hold deregistration up, so it checks afterwards that what it read was still the region's.
        VarHandle.acquireFence();
        boolean stale = isGet && remote.isDeregistered();
        for (int at = start; stale && at < end; at += WORDS) {
            local.wipe(local.address + destBase + pieces[at], pieces[at + 2]);
        }
        return moved && !stale;
    }

    private boolean copyMapped(int start, int end) {
        MemorySegment dest = dest();
        MemorySegment source = source();
        for (int at = start; at < end; at += WORDS) {
            Memmove.copyOut(source, sourceBase + pieces[at + 1], dest, destBase + pieces[at], pieces[at + 2]);
        }
        return true;
    }

    private boolean copyWithGpu(int start, int end) {
        boolean toGpu = isGet == (local.gpu != null);
        MemorySegment host = toGpu ? source().asSlice(sourceBase) : dest().asSlice(destBase);
        Objects.requireNonNull(local.gpu != null ? local.gpu : remote.gpu)
                .copyPieces(toGpu, toGpu ? destBase : sourceBase, host, pieces, start, end);
        return true;
    }

    private boolean attach(int process, int start, int end) {
        boolean whole = true;
        for (int at = start; whole && at < end; at += WORDS * KernelCopy.MOST_PIECES) {
            int upTo = Math.min(end, at + WORDS * KernelCopy.MOST_PIECES);
            whole = KernelCopy.fromProcess(
                    process, remote.address + sourceBase, local.address + destBase, pieces, at, upTo);
        }
        return whole;
    }

    private boolean readFile(PeerFile file, int start, int end) {
        file.hold();
        try {
            boolean whole = true;
            long reach = 0;
            for (int at = start; whole && at < end; at += WORDS) {
                long from = remote.address + sourceBase + pieces[at + 1];
                whole = file.read(from, local.address + destBase + pieces[at], pieces[at + 2]);
                reach = Math.max(reach, from + pieces[at + 2]);
            }
            file.requireReaches(reach);
            return whole;
        } finally {
            file.drop();
        }
    }

    private MemorySegment dest() {
        return Objects.requireNonNull(isGet ? local.plain : remote.mapped);
    }

    private MemorySegment source() {
        return Objects.requireNonNull(isGet ? remote.mapped : local.plain);
    }
}
