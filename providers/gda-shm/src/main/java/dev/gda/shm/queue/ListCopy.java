package dev.gda.shm.queue;

import dev.gda.api.GdaException;
import dev.gda.api.Operation;
import dev.gda.api.os.KernelCopy;
import dev.gda.api.os.Memmove;
import dev.gda.api.spi.GpuSharing;
import dev.gda.shm.region.LocalRegion;
import dev.gda.shm.region.MemoryRange;
import dev.gda.shm.region.PeerRegion;
import dev.gda.shm.region.RequestError;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Objects;

/**
 * Many pieces between two regions that are both mapped here or both on GPUs, or read by cross-memory attach, with one check and one fence for a run of
 * them. It stops at whatever would fail or wait, and leaves that to an ordinary post.
 */
final class ListCopy {
    private static final int WORDS = 3;

    /** One run is one write, which deregistration may have to wait for. */
    private static final long HOST_RUN_BYTES = 4 << 20;

    private static final long GPU_RUN_BYTES = 1 << 30;

    private final boolean isGet;
    private final LocalRegion local;
    private final PeerRegion remote;
    private final long destBase;
    private final long sourceBase;
    private final long[] pieces;

    /** The process to attach to, or 0. */
    private final int process;

    private ListCopy(
            boolean isGet,
            LocalRegion local,
            long localAddress,
            PeerRegion remote,
            long remoteAddress,
            long[] pieces,
            int process) {
        this.process = process;
        this.isGet = isGet;
        this.local = local;
        this.remote = remote;
        this.destBase = isGet ? localAddress - local.address : remoteAddress - remote.address;
        this.sourceBase = isGet ? remoteAddress - remote.address : localAddress - local.address;
        this.pieces = pieces;
    }

    /** See {@link dev.gda.api.QueuePair#tryCopyPieces}. */
    static int carryOut(
            DataPath path,
            KernelGets kernel,
            Operation operation,
            long localAddress,
            int localKey,
            long remoteAddress,
            int remoteKey,
            long[] pieces) {
        boolean isGet = operation == Operation.GET;
        int done = 0;
        try {
            LocalRegion local = path.local(localKey, localAddress, 0, isGet);
            PeerRegion remote = path.remote(remoteKey, remoteAddress, 0, isGet ? MemoryRange.READ : MemoryRange.WRITE);
            int process = isGet && local.plain != null ? kernel.processOf(remote) : 0;
            if (process != 0
                    || (local.plain != null && remote.mapped != null)
                    || (local.gpu != null && remote.gpu != null)) {
                ListCopy list = new ListCopy(isGet, local, localAddress, remote, remoteAddress, pieces, process);
                for (int end; (end = list.endOfRun(done)) > done && list.copyRun(path, done, end); ) {
                    done = end;
                }
            }
        } catch (RequestError | GdaException | IllegalStateException reportedByThePost) {
            // The piece that is next meets the same.
        }
        return done / WORDS;
    }

    private int endOfRun(int start) {
        long destRoom = (isGet ? local.size : remote.size) - destBase;
        long sourceRoom = (isGet ? remote.size : local.size) - sourceBase;
        long left = local.gpu == null ? HOST_RUN_BYTES : GPU_RUN_BYTES;
        int at = start;
        int most = process == 0 ? pieces.length : Math.min(pieces.length, start + WORDS * KernelCopy.MOST_PIECES);
        for (; at + WORDS <= most; at += WORDS) {
            long bytes = pieces[at + 2];
            left -= bytes;
            if ((pieces[at] | pieces[at + 1] | bytes | left) < 0
                    || pieces[at] > destRoom - bytes
                    || pieces[at + 1] > sourceRoom - bytes) {
                break;
            }
        }
        return at;
    }

    private boolean copyRun(DataPath path, int start, int end) {
        boolean moved;
        local.memory.hold();
        try {
            if (!(isGet ? path.beginRead(remote) : path.beginWrite(remote))) {
                return false;
            }
            moved = move(start, end);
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

    private boolean move(int start, int end) {
        if (process != 0) {
            return KernelCopy.fromProcess(
                    process, remote.address + sourceBase, local.address + destBase, pieces, start, end);
        } else if (local.gpu != null) {
            GpuSharing.Shared there = Objects.requireNonNull(remote.gpu);
            return (isGet ? local.gpu : there)
                    .copyPieces(destBase, isGet ? there : local.gpu, sourceBase, pieces, start, end);
        }
        MemorySegment dest = Objects.requireNonNull(isGet ? local.plain : remote.mapped);
        MemorySegment source = Objects.requireNonNull(isGet ? remote.mapped : local.plain);
        for (int at = start; at < end; at += WORDS) {
            Memmove.copyOut(source, sourceBase + pieces[at + 1], dest, destBase + pieces[at], pieces[at + 2]);
        }
        return true;
    }
}
