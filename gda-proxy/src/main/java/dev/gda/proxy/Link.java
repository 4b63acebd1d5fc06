package dev.gda.proxy;

import dev.gda.api.Access;
import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.Status;
import dev.gda.api.base.AbstractQueuePair;
import dev.gda.api.failure.Cleanup;
import dev.gda.proxy.layout.RingLayout;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * A queue pair of the wrapped device, as the proxy thread uses it: never waiting, and ringing once a batch. Any thread
 * may call {@link #fail} and {@link #failure}.
 */
final class Link {
    /** The options of every post. */
    static final int BATCHED = Post.DEFER_DOORBELL | Post.SKIP_SLOT_CHECK;

    private static final int LEAST_DEPTH = 4;

    final QueuePair target;
    final String peer;
    final int depth;
    final Capabilities capabilities;

    /** Set before the proxy thread first sees this link. */
    @Nullable
    Emulation emulation;

    /** The queue pair whose device has the regions that commands name. Set as early. */
    @Nullable
    AbstractQueuePair bounds;

    private final ProxyThread thread;
    private volatile @Nullable RuntimeException failure;
    private final @Nullable Region staging;
    private int nextStage;
    private int room;
    private boolean unrung;
    private long knownComplete;

    Link(Device device, QueuePairOptions options, boolean emulates, ProxyThread thread) {
        this(device, create(device, options, emulates), options.peer(), Math.max(LEAST_DEPTH, options.depth()), thread);
    }

    /** Takes over a queue pair of {@code device} that holds {@code depth} requests. */
    Link(Device device, QueuePair target, String peer, int depth, ProxyThread thread) {
        this.thread = thread;
        this.peer = peer;
        this.depth = depth;
        this.capabilities = device.capabilities();
        this.target = target;

        try {
            this.staging = capabilities.inlineLimit() >= RingLayout.INLINE_BYTES
                    ? null
                    : device.register(
                            Arena.ofAuto().allocate((long) depth * RingLayout.INLINE_BYTES, Long.BYTES), Access.NONE);
        } catch (RuntimeException e) {
            target.close();
            throw e;
        }
    }

    private static QueuePair create(Device device, QueuePairOptions options, boolean emulates) {
        QueuePairOptions own = options.withDepth(Math.max(LEAST_DEPTH, options.depth()));
        return device.createQueuePair(emulates ? own.withReceiveDepth(2 * Messages.WINDOW) : own);
    }

    /** See {@link AbstractQueuePair#overrun}. */
    @Nullable
    CommandError overrun(long local, int localKey, long remote, int remoteKey, long bytes) {
        Status fault = bounds == null ? null : bounds.overrun(local, localKey, remote, remoteKey, bytes);
        return fault == null ? null : CommandError.of(fault);
    }

    /** Returns how many requests can be posted now, looking afresh if fewer than {@code needed} are known to fit. */
    int room(int needed) {
        if (room < needed) {
            room = target.freeSlots(Post.DEFAULT);
        }
        return room;
    }

    boolean takeRoom(int requests) {
        if (room(requests) < requests) {
            return false;
        }
        room -= requests;
        unrung = true;
        return true;
    }

    /** Posts 8-byte puts, for which there is room. Returns how many, which is fewer only if the link has failed. */
    int putLongs(long[] values, long[] remoteAddresses, int remoteKey, int count) {
        int posted = 0;
        try {
            if (count > 1 && target instanceof AbstractQueuePair own) {
                posted = own.tryPutLongs(values, remoteAddresses, remoteKey, count);
            }
            for (; posted < count; posted++) {
                target.putLong(values[posted], remoteAddresses[posted], remoteKey, BATCHED);
            }
        } catch (RuntimeException e) {
            fail(e);
        }
        room -= posted;
        unrung |= posted > 0;
        return posted;
    }

    /** Room has been taken, so the request that last used the next staging slot has completed. */
    void putInline(MemorySegment source, long offset, long remoteAddress, int remoteKey, int bytes, int options) {
        if (staging == null || bytes <= capabilities.inlineLimit()) {
            target.putInline(source, offset, remoteAddress, remoteKey, bytes, options);
            return;
        }
        long stage = (long) nextStage * RingLayout.INLINE_BYTES;
        nextStage = nextStage + 1 == depth ? 0 : nextStage + 1;
        MemorySegment.copy(source, offset, staging.segment(), stage, bytes);
        target.put(staging.address() + stage, staging.key(), remoteAddress, remoteKey, bytes, options);
    }

    long mark() {
        return target.mark(Post.DEFAULT);
    }

    /** Ends a batch: asks for its completion, and rings the doorbell once for both. */
    void ringDoorbell() {
        if (unrung) {
            unrung = false;
            if (hasCompleted(mark())) {
                target.ringDoorbell();
            }
        }
    }

    boolean hasCompleted(long mark) {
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
    boolean hadCompleted(long mark) {
        try {
            return hasCompleted(mark);
        } catch (RuntimeException theFailure) {
            return false;
        }
    }

    long atomicsSent() {
        return emulation == null ? 0 : emulation.sent();
    }

    long atomicsAnswered() {
        return emulation == null ? 0 : emulation.answered();
    }

    /** Returns why the oldest unanswered emulated atomic failed, if it did. */
    @Nullable
    RuntimeException refusal() {
        return emulation == null ? null : emulation.refusal();
    }

    @Nullable
    RuntimeException failure() {
        return failure;
    }

    /** Stops the queue pair before anyone can learn of the failure, since they may then free their buffers. */
    synchronized void fail(RuntimeException cause) {
        if (failure == null) {
            try {
                target.abort(asFailure(cause));
            } finally {
                failure = cause;
                thread.noteFailure();
            }
        }
    }

    static GdaException asFailure(RuntimeException cause) {
        return cause instanceof GdaException known
                ? known
                : new GdaException(String.valueOf(cause.getMessage()), cause);
    }

    void close() {
        Cleanup cleanup = new Cleanup().run(target::close);
        if (staging != null) {
            cleanup.run(staging::close);
        }
        cleanup.finish();
    }
}
