package dev.gda.gin;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.Post;
import dev.gda.api.os.Memmove;
import dev.gda.job.fabric.Fabric;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * Carries out a context's checked operations: with loads and stores where the peer's piece is mapped, else on a queue
 * pair. {@code post} is {@link Post#DEFER_DOORBELL} or nothing.
 */
final class Operations {
    static final VarHandle WORD = JAVA_LONG.varHandle().withInvokeExactBehavior();

    private final Fabric fabric;
    private final Channels channels;
    private final AtomicLongArray counters;
    private final int locking;

    Operations(Fabric fabric, ContextOptions options, Channels channels, AtomicLongArray counters) {
        this.fabric = fabric;
        this.channels = channels;
        this.counters = counters;
        this.locking = options.threadSafe() ? Post.THREAD_SAFE : Post.DEFAULT;
    }

    void put(int peer, Window.Piece to, long offset, Window from, long fromOffset, long bytes, int counter, int post) {
        MemorySegment mapped = to.mapped();
        MemorySegment source = from.host;
        if (mapped == null || source == null) {
            postPut(peer, to, offset, from, fromOffset, bytes, counter, post);
            return;
        }
        copy(source, fromOffset, mapped, offset, bytes);
        if (counter != GinContext.NONE) {
            counters.incrementAndGet(counter);
        }
    }

    void putValue(int peer, Window.Piece to, long offset, long value, int bytes, int post) {
        MemorySegment mapped = to.mapped();
        if (mapped == null) {
            try {
                channels.toPostOn(peer).putValue(value, bytes, to.address() + offset, to.key(), post);
            } catch (RuntimeException e) {
                throw fabric.explain(e);
            }
        } else if (bytes == Long.BYTES) {
            mapped.set(JAVA_LONG_UNALIGNED, offset, value);
        } else if (bytes == Integer.BYTES) {
            mapped.set(JAVA_INT_UNALIGNED, offset, (int) value);
        } else {
            for (int index = 0; index < bytes; index++) {
                mapped.set(JAVA_BYTE, offset + index, (byte) (value >>> (Byte.SIZE * index)));
            }
        }
    }

    void get(int peer, Window into, long intoOffset, Window.Piece from, long offset, long bytes, int post) {
        MemorySegment mapped = from.mapped();
        MemorySegment destination = into.host;
        if (mapped != null && destination != null) {
            copy(mapped, offset, destination, intoOffset, bytes);
            return;
        }
        Channel channel = channels.toPostOn(peer);
        int localKey = into.localKey(channel.route.data());
        try {
            channel.data()
                    .get(
                            into.address + intoOffset,
                            localKey,
                            from.address() + offset,
                            from.key(),
                            bytes,
                            post | locking);
        } catch (RuntimeException e) {
            throw fabric.explain(e);
        }
    }

    /** A signal that is weak and has no payload is the only kind that need not follow anything. */
    void signal(int peer, Window.Piece to, long offset, long add, boolean weak, boolean hasPayload, int post) {
        MemorySegment mapped = to.atomicsMapped();
        try {
            Channel channel = channels.ifMade(peer);
            if (mapped != null && (channel == null || (weak && !hasPayload) || channel.isIdle())) {
                // A full fence: whoever acquires this word sees the stores before it.
                long _ = (long) WORD.getAndAdd(mapped, offset, add);
                return;
            }
            if (fabric.route(peer).mapped()) {
                VarHandle.fullFence(); // the data may have gone by stores, and the signal goes by a NIC
            }
            int options = weak ? post : post | Post.FENCE; // or it might overtake an earlier signal
            channels.toPostOn(peer).signal(to.address() + offset, to.atomicKey(), add, weak && !hasPayload, options);
        } catch (RuntimeException e) {
            throw fabric.explain(e);
        }
    }

    private void postPut(
            int peer, Window.Piece to, long offset, Window from, long fromOffset, long bytes, int counter, int post) {
        Channel channel = channels.toPostOn(peer);
        int localKey = from.localKey(channel.route.data());
        int options = post | locking | (counter == GinContext.NONE ? 0 : Post.COMPLETION);
        long remote = to.address() + offset;
        try {
            if (from.host != null) {
                channel.data().put(from.host, fromOffset, localKey, remote, to.key(), bytes, options);
            } else {
                channel.data().put(from.address + fromOffset, localKey, remote, to.key(), bytes, options);
            }
            if (counter != GinContext.NONE) {
                channel.count(counter);
            }
        } catch (RuntimeException e) {
            throw fabric.explain(e);
        }
    }

    private static void copy(MemorySegment from, long fromOffset, MemorySegment to, long toOffset, long bytes) {
        if (bytes == Long.BYTES) {
            to.set(JAVA_LONG_UNALIGNED, toOffset, from.get(JAVA_LONG_UNALIGNED, fromOffset));
        } else {
            Memmove.copy(from, fromOffset, to, toOffset, bytes);
        }
    }
}
