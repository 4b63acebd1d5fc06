package dev.gda.shm.queue;

import dev.gda.api.GdaException;
import dev.gda.api.PieceList;
import dev.gda.api.os.KernelCopy;
import dev.gda.api.os.Memmove;
import dev.gda.shm.region.LocalRegion;
import dev.gda.shm.region.PeerFile;
import dev.gda.shm.region.PeerRegion;
import dev.gda.shm.region.RequestError;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/**
 * The pieces of {@link dev.gda.api.QueuePair#tryCopyPieces} between two regions. Where one is in host memory they are copied in runs,
 * each with one check and one fence, and with the {@link SplitCopier}'s help. That stops at whatever would fail or wait,
 * and leaves it to an ordinary post.
 */
final class ListCopy {
    /** One run is one write, which deregistration may have to wait for. */
    private static final long RUN_BYTES = 16 << 20;

    private static final long PAGE = 4096;

    private final boolean isGet;
    private final LocalRegion local;
    private final PeerRegion remote;
    private final long destBase;
    private final long sourceBase;
    private final PieceList pieces;
    private long runBytes;

    ListCopy(
            boolean isGet,
            LocalRegion local,
            long localAddress,
            PeerRegion remote,
            long remoteAddress,
            PieceList pieces) {
        this.isGet = isGet;
        this.local = local;
        this.remote = remote;
        this.destBase = isGet ? localAddress - local.address : remoteAddress - remote.address;
        this.sourceBase = isGet ? remoteAddress - remote.address : localAddress - local.address;
        this.pieces = pieces;
    }

    /** Tells whether it is a list for one kernel, with all of it in range. */
    boolean isForGpu() {
        return local.gpu != null && remote.gpu != null && pieces.count() > 1 && isInRange();
    }

    /** Returns how many of the leading pieces it has copied. */
    int copyOnHost(DataPath path, KernelGets kernel, SplitCopier copier) {
        int process = kernel.processOf(remote);
        boolean withGpu = (local.gpu != null && remote.mapped != null) || (local.plain != null && remote.gpu != null);
        boolean byKernel = isGet && (process != 0 || remote.file != null);
        boolean reached = withGpu ? pieces.count() > 1 : local.plain != null && (remote.mapped != null || byKernel);
        if (!reached || !isInRange()) {
            return 0;
        }
        int done = 0;
        try {
            while (done < pieces.count()) {
                int end = endOfRun(done, withGpu ? RUN_BYTES : SplitCopier.SHORTEST - 1);
                if (end > done
                        ? !copyRun(path, copier, process, done, end)
                        : withGpu || !copyLong(path, kernel, copier, done)) {
                    break;
                }
                done = Math.max(end, done + 1);
            }
        } catch (RequestError | GdaException | IllegalStateException reportedByThePost) {
            // The piece that is next meets the same.
        }
        return done;
    }

    private boolean isInRange() {
        return pieces.isWithin(
                (isGet ? local.size : remote.size) - destBase, (isGet ? remote.size : local.size) - sourceBase);
    }

    /** Sets {@link #runBytes}. A run ends before a piece that is too long. */
    private int endOfRun(int start, long longestPiece) {
        long left = RUN_BYTES;
        int at = start;
        for (; at < pieces.count() && pieces.length(at) <= Math.min(left, longestPiece); at++) {
            left -= pieces.length(at);
        }
        runBytes = RUN_BYTES - left;
        return at;
    }

    private boolean copyRun(DataPath path, SplitCopier copier, int process, int start, int end) {
        SplitCopier.Work work = (first, count) -> {
            int from = start + (int) first;
            int upTo = from + (int) count;
            if (local.gpu != null || remote.gpu != null) {
                return copyWithGpu(from, upTo);
            }
            return remote.mapped != null
                    ? copyMapped(from, upTo)
                    : remote.file != null ? readFile(remote.file, from, upTo) : attach(process, from, upTo);
        };
        return guarded(path, copier, end - start, runBytes, work, start, end);
    }

    private boolean copyLong(DataPath path, KernelGets kernel, SplitCopier copier, int at) {
        long bytes = pieces.length(at);
        boolean whole = true;
        for (long done = 0; whole && done < bytes; done += RUN_BYTES) {
            long to = destBase + pieces.dest(at) + done;
            long from = sourceBase + pieces.source(at) + done;
            long run = Math.min(RUN_BYTES, bytes - done);
            SplitCopier.Work work = (first, count) -> {
                Memmove.copyOut(source(), from + first, dest(), to + first, count);
                return true;
            };
            whole = remote.mapped == null
                    ? kernel.tryGet(local, local.address + to, remote, remote.address + from, run)
                    : guarded(path, copier, run, run, work, at, at + 1);
        }
        return whole;
    }

    /** Does work on the pieces from {@code start} up to {@code end} as one request. */
    private boolean guarded(
            DataPath path, SplitCopier copier, long units, long bytes, SplitCopier.Work work, int start, int end) {
        local.memory.hold();
        try {
            if (!(isGet ? path.beginRead(remote) : path.beginWrite(remote))) {
                return false;
            }
            try {
                return copier.copy(units, bytes, work);
            } finally {
                if (isGet) {
                    path.endRead(remote, local, local.address + destBase, pieces, start, end);
                }
            }
        } finally {
            path.endWrite();
            local.memory.drop();
        }
    }

    private boolean copyMapped(int start, int end) {
        MemorySegment dest = dest();
        MemorySegment source = source();
        for (int at = start; at < end; at++) {
            long from = sourceBase + pieces.source(at);
            long to = destBase + pieces.dest(at);
            long bytes = pieces.length(at);
            if (bytes < PAGE) { // inlined, so the processor starts on the next piece's misses sooner
                MemorySegment.copy(source, from, dest, to, bytes);
            } else {
                Memmove.copyOut(source, from, dest, to, bytes);
            }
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
        return KernelCopy.fromProcess(
                process, remote.address + sourceBase, local.address + destBase, pieces, start, end);
    }

    private boolean readFile(PeerFile file, int start, int end) {
        file.hold();
        try {
            boolean whole = true;
            long reach = 0;
            for (int at = start; whole && at < end; at++) {
                long from = remote.address + sourceBase + pieces.source(at);
                whole = file.read(from, local.address + destBase + pieces.dest(at), pieces.length(at));
                reach = Math.max(reach, from + pieces.length(at));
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
