package dev.gda.server.transfer;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.RemoteRegion;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.spi.GpuCopier;
import dev.gda.api.wire.WireWriter;
import dev.gda.server.memory.BufferName;
import dev.gda.server.memory.BufferPool;
import dev.gda.server.memory.ServedMemory;
import dev.gda.server.poll.PieceCursor;
import dev.gda.server.poll.Pipeline;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Cuts transfers into shares and posts them: an equal one on each lane, or where a device cannot reach the memory, short
 * ones through staging buffers. Guarded by the context's monitor.
 */
final class SharePoster {
    /** Below this, a second NIC saves less than it costs to use. */
    static final long SHORTEST_STRIPE = 64 << 10;

    private static final long MOST_STAGED_BYTES = 4 << 20;

    /** Hears of the end of each share, under the monitor. */
    interface Listener {
        /** {@code lane} is null unless a queue pair has failed. */
        void shareEnded(TransferFuture<?> transfer, @Nullable TransferLane lane, @Nullable GdaException failure);
    }

    private final PeerContext context;
    private final Listener listener;
    private final Runnable afterShare;
    private long stagedBytes;

    /** {@code afterShare} follows the listener, without the monitor unless the share ended while it was being posted. */
    SharePoster(PeerContext context, Listener listener, Runnable afterShare) {
        this.context = context;
        this.listener = listener;
        this.afterShare = afterShare;
    }

    /** Settles how the data of a transfer moves. The keys for its lanes are there. */
    static void plan(TransferFuture<?> transfer) {
        ServedMemory local = transfer.local;
        transfer.copiedByOwner = false;
        transfer.staged = local == null && !transfer.isAtomic();
        for (TransferLane lane : transfer.lanes) {
            transfer.copiedByOwner |= transfer.buffer().regions.get(lane.pair) == null;
            transfer.staged |= local != null
                    && (!gpuReaches(local, transfer.remote, lane) || local.placement(lane.device) == null);
        }
    }

    /** Posts one more share, and returns false if that must wait for a staging buffer. If it throws, it has posted none. */
    boolean postNext(TransferFuture<?> transfer) {
        TransferLane lane = transfer.lanes.get(transfer.sharesPosted % transfer.lanes.size());
        if (transfer.isAtomic()) {
            postAtomic(transfer, lane);
        } else if (!transfer.staged && !transfer.copiedByOwner) {
            postDirect(transfer, lane);
        } else if (stagedBytes < MOST_STAGED_BYTES) {
            postStaged(transfer, lane);
        } else {
            return false;
        }
        transfer.sharesPosted++;
        transfer.whollyPosted = transfer.rest.left() == 0;
        if (transfer.whollyPosted && needsReadBack(transfer)) {
            for (TransferLane used : transfer.lanes) {
                RemoteRegion region = regionOf(transfer, used);
                track(transfer, used, pipelineOf(used).readBack(region.address(), region.key()), 0);
            }
        }
        return true;
    }

    /** Within a host the GPU's driver copies, and it reaches only host memory that is mapped here. */
    private static boolean gpuReaches(ServedMemory local, BufferName remote, TransferLane lane) {
        return local.kind != BufferName.Kind.GPU
                || !lane.device.capabilities().copiesWithinHost()
                || remote.kind() == BufferName.Kind.GPU
                || remote.kind() == BufferName.Kind.SHARED;
    }

    /** A NIC acknowledges a write that may still be on its way to the GPU, and a notification takes another way. */
    private static boolean needsReadBack(TransferFuture<?> transfer) {
        return (transfer.notification != null || transfer.remote.holdsWrites())
                && transfer.isPut()
                && transfer.remote.kind() == BufferName.Kind.GPU
                && transfer.remote.rights().contains(Access.READ)
                && transfer.pieces.bytes() > 0
                && !transfer.copiedByOwner
                && !transfer.lanes.getFirst().device.capabilities().copiesWithinHost();
    }

    private void postAtomic(TransferFuture<?> transfer, TransferLane lane) {
        RemoteRegion region = regionOf(transfer, lane);
        long word = region.address() + transfer.rest.take(Long.BYTES).dest();
        CompletableFuture<Long> old =
                pipelineOf(lane).atomic(transfer.operation, word, region.key(), transfer.expected, transfer.value);
        track(transfer, lane, old.thenAccept(value -> transfer.result = value), 0);
    }

    private void postDirect(TransferFuture<?> transfer, TransferLane lane) {
        ServedMemory local = Objects.requireNonNull(transfer.local);
        PieceCursor share = transfer.rest.take(Math.ceilDiv(transfer.pieces.bytes(), transfer.lanes.size()));
        long bytes = share.left();
        CompletableFuture<?> moved;
        local.posts.incrementAndGet(); // before the key is read, since the buffer may close at any time
        try {
            moved = post(transfer, lane, Objects.requireNonNull(local.placement(lane.device)), share);
        } catch (RuntimeException e) {
            throw Cleanup.after(e, local.posts::decrementAndGet);
        }
        transfer.shares++;
        var _ = moved.whenComplete((_, thrown) -> {
            local.posts.decrementAndGet();
            ended(transfer, lane, thrown, bytes);
        });
    }

    private void postStaged(TransferFuture<?> transfer, TransferLane lane) {
        boolean isPut = transfer.isPut();
        GpuCopier.Window window = transfer.window();
        PackedPieces here = new PackedPieces();
        PackedPieces there = new PackedPieces();
        for (PieceCursor rest = transfer.rest; rest.left() > 0 && here.bytes() < PackedPieces.MOST_BYTES; ) {
            long length = Math.min(rest.length(), PackedPieces.MOST_BYTES - here.bytes());
            here.add(isPut ? rest.source() : rest.dest(), length);
            there.add(isPut ? rest.dest() : rest.source(), length);
            rest.advance(length);
        }
        int bytes = here.bytes();
        if (transfer.copiedByOwner) {
            CompletableFuture<?> copied = askOwner(transfer, window, here, there);
            stagedBytes += bytes;
            track(transfer, null, copied.whenComplete((_, _) -> unstage(bytes)), 0);
            return;
        }
        BufferPool.Chunk chunk = context.node.pool.take(bytes, false);
        CompletableFuture<?> moved;
        try {
            if (isPut) {
                here.copy(window, chunk.memory, false);
            }
            moved = post(transfer, lane, chunk.placement(lane.device), there.cursor(isPut));
        } catch (RuntimeException e) {
            chunk.free();
            throw e;
        }
        stagedBytes += bytes;
        transfer.shares++;
        var _ = moved.whenComplete((_, thrown) -> {
            Throwable failure = thrown;
            try {
                if (thrown == null && !isPut) {
                    here.copy(window, chunk.memory, true);
                }
            } catch (RuntimeException e) {
                failure = e;
            }
            chunk.free();
            unstage(bytes);
            ended(transfer, thrown == null && failure != null ? null : lane, failure, bytes);
        });
    }

    private CompletableFuture<?> askOwner(
            TransferFuture<?> transfer, GpuCopier.Window window, PackedPieces here, PackedPieces there) {
        PeerCall kind = transfer.isPut() ? PeerCall.WRITE : PeerCall.READ;
        WireWriter call = there.write(kind.begin().putLong(transfer.remote.id()));
        if (transfer.isPut()) {
            byte[] data = new byte[here.bytes()];
            here.copy(window, MemorySegment.ofArray(data), false);
            call.putBytes(data);
        }
        return context.call(call).thenAccept(answer -> {
            if (context.isDone(answer) && !transfer.isPut()) {
                here.copy(window, MemorySegment.ofArray(answer.getBytes()), true);
            }
        });
    }

    private void unstage(long bytes) {
        synchronized (context) {
            stagedBytes -= bytes;
        }
    }

    private static CompletableFuture<?> post(
            TransferFuture<?> transfer, TransferLane lane, ServedMemory.Placement here, PieceCursor share) {
        RemoteRegion there = regionOf(transfer, lane);
        return pipelineOf(lane)
                .transfer(transfer.operation, here.address(), here.key(), there.address(), there.key(), share);
    }

    private void track(
            TransferFuture<?> transfer, @Nullable TransferLane lane, CompletableFuture<?> share, long bytes) {
        transfer.shares++;
        var _ = share.whenComplete((_, thrown) -> ended(transfer, lane, thrown, bytes));
    }

    private void ended(
            TransferFuture<?> transfer, @Nullable TransferLane lane, @Nullable Throwable thrown, long bytes) {
        synchronized (context) {
            transfer.shares--;
            if (thrown != null) {
                listener.shareEnded(transfer, lane, context.failureOf(thrown));
            } else {
                if (lane != null) {
                    lane.bytes += bytes;
                }
                listener.shareEnded(transfer, null, null);
            }
        }
        afterShare.run();
    }

    private static RemoteRegion regionOf(TransferFuture<?> transfer, TransferLane lane) {
        return Objects.requireNonNull(transfer.buffer().regions.get(lane.pair));
    }

    private static Pipeline pipelineOf(TransferLane lane) {
        return Objects.requireNonNull(lane.pipeline);
    }
}
