package dev.gda.proxy.posting;

import dev.gda.api.Access;
import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.Status;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Arenas;
import dev.gda.proxy.layout.RingLayout;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * A queue pair of the wrapped device, as the proxy thread uses it: never waiting, and ringing once a batch. Any thread
 * may call {@link #fail} and {@link #failure}.
 */
public final class BatchedQueuePair {
    /** The options of every post. */
    public static final int BATCHED = Post.DEFER_DOORBELL | Post.SKIP_SLOT_CHECK;

    public static final int LEAST_DEPTH = 4;

    public final QueuePair target;
    public final String peer;
    public final int depth;
    public final Capabilities capabilities;

    /** The queue pair whose device has the regions that commands name. Set before the proxy thread first sees this. */
    public QueuePair bounds;

    private final Runnable onFailure;
    private volatile @Nullable RuntimeException failure;
    private final @Nullable Region staging;
    private int nextStage;
    private int room;
    private boolean doorbellPending;
    private long knownComplete;

    /** Takes over a queue pair of {@code device} that holds {@code depth} requests. */
    public BatchedQueuePair(Device device, QueuePair target, String peer, int depth, Runnable onFailure) {
        this.onFailure = onFailure;
        this.peer = peer;
        this.depth = depth;
        this.capabilities = device.capabilities();
        this.target = target;
        this.bounds = target;

        try {
            this.staging = capabilities.inlineLimit() >= RingLayout.INLINE_BYTES
                    ? null
                    : device.register(Arenas.allocate((long) depth * RingLayout.INLINE_BYTES, Long.BYTES), Access.NONE);
        } catch (RuntimeException e) {
            target.close();
            throw e;
        }
    }

    /** See {@link QueuePair#overrun}. */
    public @Nullable Status overrun(long local, int localKey, long remote, int remoteKey, long bytes) {
        return bounds.overrun(local, localKey, remote, remoteKey, bytes);
    }

    /** Returns how many requests can be posted now, looking afresh if fewer than {@code needed} are known to fit. */
    public int room(int needed) {
        if (room < needed) {
            room = target.freeSlots(Post.DEFAULT);
        }
        return room;
    }

    public boolean takeRoom(int requests) {
        if (room(requests) < requests) {
            return false;
        }
        room -= requests;
        doorbellPending = true;
        return true;
    }

    /** Posts 8-byte puts, for which there is room. Returns how many, which is fewer only if the link has failed. */
    public int putLongs(long[] values, long[] remoteAddresses, int remoteKey, int count) {
        int posted = 0;
        try {
            if (count > 1) {
                posted = target.tryPutLongs(values, remoteAddresses, remoteKey, count);
            }
            for (; posted < count; posted++) {
                target.putLong(values[posted], remoteAddresses[posted], remoteKey, BATCHED);
            }
        } catch (RuntimeException e) {
            fail(e);
        }
        room -= posted;
        doorbellPending |= posted > 0;
        return posted;
    }

    /** Room has been taken, so the request that last used the next staging slot has completed. */
    public void putInline(
            MemorySegment source, long offset, long remoteAddress, int remoteKey, int bytes, int options) {
        if (staging == null || bytes <= capabilities.inlineLimit()) {
            target.putInline(source, offset, remoteAddress, remoteKey, bytes, options);
            return;
        }
        long stage = (long) nextStage * RingLayout.INLINE_BYTES;
        nextStage = nextStage + 1 == depth ? 0 : nextStage + 1;
        MemorySegment.copy(source, offset, staging.segment(), stage, bytes);
        target.put(staging.address() + stage, staging.key(), remoteAddress, remoteKey, bytes, options);
    }

    public long mark() {
        return target.mark(Post.DEFAULT);
    }

    /** Ends a batch: asks for its completion, and rings the doorbell once for both. */
    public void ringDoorbell() {
        if (doorbellPending) {
            doorbellPending = false;
            if (hasCompleted(mark())) {
                target.ringDoorbell();
            }
        }
    }

    public boolean hasCompleted(long mark) {
        if (mark > knownComplete) {
            room = 0; // asking may post a marker, which takes a slot
            if (!target.hasCompleted(mark, Post.DEFAULT)) {
                return false;
            }
            knownComplete = mark;
        }
        return true;
    }

    /** After a failure: tells whether the requests up to {@code mark} had succeeded before it. */
    public boolean hadCompleted(long mark) {
        try {
            return hasCompleted(mark);
        } catch (RuntimeException theFailure) {
            return false;
        }
    }

    public @Nullable RuntimeException failure() {
        return failure;
    }

    /** Stops the queue pair before anyone can learn of the failure, since they may then free their buffers. */
    public synchronized void fail(RuntimeException cause) {
        if (failure == null) {
            try {
                target.abort(asFailure(cause));
            } finally {
                failure = cause;
                onFailure.run();
            }
        }
    }

    public static GdaException asFailure(RuntimeException cause) {
        return cause instanceof GdaException known
                ? known
                : new GdaException(String.valueOf(cause.getMessage()), cause);
    }

    public void close() {
        Cleanup cleanup = new Cleanup().run(target::close);
        if (staging != null) {
            cleanup.run(staging::close);
        }
        cleanup.finish();
    }
}
