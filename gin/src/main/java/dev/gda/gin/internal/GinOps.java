package dev.gda.gin.internal;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.Post;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.concurrent.PosterFlag;
import dev.gda.api.os.Memmove;
import dev.gda.api.os.Natives;
import dev.gda.job.endpoint.Endpoint;
import dev.gda.job.endpoint.EndpointRegistry;
import dev.gda.job.endpoint.Endpoints;
import dev.gda.job.endpoint.Threading;
import dev.gda.job.fabric.PeerMemory;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import org.jspecify.annotations.Nullable;

/**
 * Carries out a context's checked operations: with loads and stores where the peer's piece is mapped, else on its
 * endpoint. {@code post} is {@link Post#DEFER_DOORBELL} or nothing, and a negative {@code counter} is none.
 */
public final class GinOps {
    public static final VarHandle WORD = JAVA_LONG.varHandle().withInvokeExactBehavior();

    private final Endpoints endpoints;
    private final PutCounters counters;
    private final boolean threadSafe;
    private volatile @Nullable Thread poster;
    private volatile boolean deferred;

    public GinOps(EndpointRegistry registry, int ranks, QueuePairOptions sizes, int counters, boolean threadSafe) {
        this.endpoints = registry.open(threadSafe ? Threading.CONCURRENT : Threading.SERIALIZED, sizes);
        this.counters = new PutCounters(counters, ranks, sizes.depth());
        this.threadSafe = threadSafe;
    }

    public void put(
            int peer,
            PeerMemory to,
            long offset,
            WindowMemory from,
            long fromOffset,
            long bytes,
            int counter,
            int post) {
        MemorySegment mapped = to.mapped();
        MemorySegment source = from.loadable;
        if (mapped == null || source == null) {
            postPut(peer, to, offset, from, fromOffset, bytes, counter, post);
            return;
        }
        Memmove.copy(source, fromOffset, mapped, offset, bytes);
        if (counter >= 0) {
            counters.values.incrementAndGet(counter);
        }
    }

    public void putValue(int peer, PeerMemory to, long offset, long value, int bytes, int post) {
        MemorySegment mapped = to.mapped();
        if (mapped == null) {
            postValue(peer, to, offset, value, bytes, post);
            return;
        }
        mapped = Natives.of(mapped);
        if (bytes == Long.BYTES) {
            mapped.set(JAVA_LONG_UNALIGNED, offset, value);
        } else if (bytes == Integer.BYTES) {
            mapped.set(JAVA_INT_UNALIGNED, offset, (int) value);
        } else {
            for (int index = 0; index < bytes; index++) {
                mapped.set(JAVA_BYTE, offset + index, (byte) (value >>> (Byte.SIZE * index)));
            }
        }
    }

    public void get(int peer, WindowMemory into, long intoOffset, PeerMemory from, long offset, long bytes, int post) {
        MemorySegment mapped = from.mapped();
        MemorySegment destination = into.loadable;
        if (mapped != null && destination != null) {
            Memmove.copy(mapped, offset, destination, intoOffset, bytes);
            return;
        }
        PosterFlag held = endpoints.enter();
        try {
            Endpoint endpoint = toPostOn(peer);
            int key = into.localKey(endpoint.route.data());
            endpoint.get(into.address + intoOffset, key, from.address() + offset, from.key(), bytes, post);
        } finally {
            endpoints.leave(held);
        }
    }

    /** A signal that is weak and has no payload is the only kind that need not follow anything. */
    public void signal(int peer, PeerMemory to, long offset, long add, boolean weak, boolean hasPayload, int post) {
        MemorySegment mapped = to.atomicsMapped();
        boolean unordered = weak && !hasPayload;
        if (mapped != null && (unordered || endpoints.ifUsed(peer) == null || isIdle(peer))) {
            // A full fence: whoever acquires this word sees the stores before it.
            long _ = (long) WORD.getAndAdd(Natives.of(mapped), offset, add);
        } else {
            // Without the fence, a strong signal might overtake an earlier one.
            postSignal(peer, to, offset, add, unordered, weak ? post : post | Post.FENCE);
        }
    }

    /** Call it after a post with a deferred doorbell, so that a ring in between cannot clear the note and miss it. */
    public void noteDeferred() {
        if (!deferred) {
            deferred = true;
        }
    }

    /** Rings what is deferred, unless the caller is a thread that only waits on another's context. */
    void ringOwnDeferred() {
        if (deferred && (threadSafe || Thread.currentThread().equals(poster))) {
            ringDeferred();
        }
    }

    public void ringDeferred() {
        if (deferred) {
            deferred = false;
            ringDoorbells();
        }
    }

    public void ringDoorbells() {
        PosterFlag held = endpoints.enter();
        try {
            endpoints.forEachActive(Endpoint::ringDoorbell);
        } finally {
            endpoints.leave(held);
        }
    }

    long readCounter(int counter) {
        PosterFlag held = endpoints.enter();
        try {
            counters.poll();
            return counters.values.get(counter);
        } finally {
            endpoints.leave(held);
        }
    }

    void stepCounter(int counter) {
        counters.values.incrementAndGet(counter);
    }

    public void resetCounter(int counter) {
        readCounter(counter);
        counters.values.set(counter, 0);
    }

    /** Completes puts and gets, and with {@code signalsToo} everything. */
    public void complete(boolean signalsToo) {
        if (!endpoints.isActive()) {
            return;
        }
        PosterFlag held = endpoints.enter();
        try {
            if (signalsToo) {
                endpoints.quiet();
            } else {
                endpoints.flush();
            }
        } finally {
            endpoints.leave(held);
        }
    }

    public long mark(int peer) {
        PosterFlag held = endpoints.enter();
        try {
            Endpoint endpoint = endpoints.ifUsed(peer);
            return endpoint != null ? endpoint.mark() : 0;
        } finally {
            endpoints.leave(held);
        }
    }

    public boolean hasCompleted(int peer, long mark) {
        PosterFlag held = endpoints.enter();
        try {
            Endpoint endpoint = endpoints.ifUsed(peer);
            return endpoint == null || endpoint.hasCompleted(mark);
        } finally {
            endpoints.leave(held);
        }
    }

    int outstanding(int peer) {
        PosterFlag held = endpoints.enter();
        try {
            Endpoint endpoint = endpoints.ifUsed(peer);
            return endpoint != null ? endpoint.outstanding() : 0;
        } finally {
            endpoints.leave(held);
        }
    }

    /** Any thread may call it, whoever else is using the context. A lost post is thrown only once. */
    void quietBeforeClose() {
        endpoints.takeOver(endpoints::quietBeforeClose);
        VarHandle.fullFence(); // for what went by stores
    }

    void disconnect() {
        endpoints.close();
    }

    private boolean isIdle(int peer) {
        PosterFlag held = endpoints.enter();
        try {
            Endpoint endpoint = endpoints.ifUsed(peer);
            return endpoint == null || endpoint.isIdle();
        } finally {
            endpoints.leave(held);
        }
    }

    private void postPut(
            int peer,
            PeerMemory to,
            long offset,
            WindowMemory from,
            long fromOffset,
            long bytes,
            int counter,
            int post) {
        PosterFlag held = endpoints.enter();
        try {
            Endpoint endpoint = toPostOn(peer);
            int key = from.localKey(endpoint.route.data());
            int options = counter < 0 ? post : post | Post.COMPLETION;
            long remote = to.address() + offset;
            if (from.loadable != null) {
                endpoint.put(from.loadable, fromOffset, key, remote, to.key(), bytes, options);
            } else {
                endpoint.put(from.address + fromOffset, key, remote, to.key(), bytes, options);
            }
            if (counter >= 0) {
                counters.stepOnCompletion(endpoint, counter);
            }
        } finally {
            endpoints.leave(held);
        }
    }

    private void postValue(int peer, PeerMemory to, long offset, long value, int bytes, int post) {
        PosterFlag held = endpoints.enter();
        try {
            toPostOn(peer).putValue(value, bytes, to.address() + offset, to.key(), post);
        } finally {
            endpoints.leave(held);
        }
    }

    private void postSignal(int peer, PeerMemory to, long offset, long add, boolean unordered, int options) {
        PosterFlag held = endpoints.enter();
        try {
            if (unordered) {
                toPostOn(peer).add(to.address() + offset, to.atomicKey(), add, options);
            } else {
                toPostOn(peer).signal(to.address() + offset, to.atomicKey(), add, options);
            }
        } finally {
            endpoints.leave(held);
        }
    }

    @SuppressWarnings("ReferenceEquality")
    private Endpoint toPostOn(int peer) {
        if (!threadSafe && poster != Thread.currentThread()) {
            poster = Thread.currentThread();
        }
        return endpoints.to(peer);
    }
}
