package dev.gda.job.endpoint;

import dev.gda.api.QueuePairOptions;
import dev.gda.api.concurrent.PosterFlag;
import dev.gda.api.failure.Cleanup;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.FailureState;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One context's endpoints. Each is made when first needed, so peers that are mapped or never addressed cost nothing.
 *
 * {@snippet :
 * PosterFlag held = endpoints.enter();
 * try {
 *     endpoints.to(peer).putValue(value, Long.BYTES, address, key, Post.DEFAULT);
 * } finally {
 *     endpoints.leave(held);
 * }
 * }
 */
public final class Endpoints implements AutoCloseable {
    private final Fabric fabric;
    private final FailureState failure;
    private final QueuePairOptions sizes;
    private final boolean concurrent;
    private final ContextLock lock;
    private final Consumer<Endpoints> onClose;
    private final AtomicReferenceArray<@Nullable Endpoint> byPeer;

    // Those with posts that may not have completed. Where threads post at once, none ever leaves the list.
    private final Endpoint[] active;
    private final AtomicInteger activeCount = new AtomicInteger();
    private volatile boolean closed;

    Endpoints(Fabric fabric, Threading threading, QueuePairOptions sizes, Consumer<Endpoints> onClose) {
        this.fabric = fabric;
        this.failure = fabric.failure();
        this.sizes = sizes;
        this.concurrent = threading == Threading.CONCURRENT;
        this.lock = new ContextLock(fabric, threading);
        this.onClose = onClose;
        this.byPeer = new AtomicReferenceArray<>(fabric.group().size());
        this.active = new Endpoint[byPeer.length()];
    }

    /** Begins an operation, unless the fabric has ended or this is closed. Not reentrant. */
    public @Nullable PosterFlag enter() {
        failure.check();
        if (closed) {
            throw new IllegalStateException("This context is closed");
        }
        return lock.enter();
    }

    /** Call it in a {@code finally}. If an endpoint has thrown meanwhile, this throws the error's explanation. */
    public void leave(@Nullable PosterFlag held) {
        lock.leave(held);
    }

    /** Runs a step under the lock, on any thread, even while the agreed one is using the endpoints. */
    public boolean takeOver(BooleanSupplier step) {
        lock.takeOver();
        try {
            return step.getAsBoolean();
        } finally {
            lock.handBack();
        }
    }

    /** Returns the endpoint on which to post to a peer. */
    public Endpoint to(int peer) {
        Endpoint endpoint = byPeer.get(peer);
        if (endpoint == null) {
            return make(peer);
        }
        if (!endpoint.active) {
            activate(endpoint);
        }
        return endpoint;
    }

    /** Returns the endpoint to a peer, if anything was ever posted there. Any thread may ask. */
    public @Nullable Endpoint ifUsed(int peer) {
        return byPeer.get(peer);
    }

    /** Returns whether a quiet may have anything to wait for. Any thread may ask. */
    public boolean isActive() {
        return activeCount.get() > 0;
    }

    /** Runs {@code action} on each endpoint that has posts which may not have completed. */
    public void forEachActive(Consumer<Endpoint> action) {
        for (int i = 0, count = activeCount.get(); i < count; i++) {
            action.accept(active[i]);
        }
    }

    /** Waits until earlier puts and gets to all peers have completed. */
    public void flush() {
        startCompleting();
        forEachActive(Endpoint::flush);
    }

    /** Waits until everything has completed. */
    public void quiet() {
        startCompleting();
        forEachActive(Endpoint::quiet);
        deactivateAll();
    }

    /**
     * As {@link #quiet}, but passes over the endpoints whose failure their user has been told of, so that a close
     * throws for a lost post only once. Returns whether there were none.
     */
    public boolean quietBeforeClose() {
        boolean complete = true;
        for (int i = 0, count = activeCount.get(); i < count; i++) {
            if (active[i].lossReported) {
                active[i].drain();
                complete = false;
            } else {
                active[i].quiet();
            }
        }
        return complete;
    }

    /** Drops the queue pairs without waiting, which also ends other threads' waits on them. Any thread may call it. */
    @Override
    public synchronized void close() {
        closed = true;
        onClose.accept(this);
        Cleanup cleanup = new Cleanup();
        for (int peer = 0; peer < byPeer.length(); peer++) {
            Endpoint endpoint = byPeer.get(peer);
            if (endpoint != null) {
                cleanup.run(endpoint::close);
            }
        }
        cleanup.finish();
    }

    /** Returns the error of a failed queue pair, if a call has thrown one. */
    @Nullable
    RuntimeException loss() {
        for (int peer = 0; peer < byPeer.length(); peer++) {
            Endpoint endpoint = byPeer.get(peer);
            if (endpoint != null && endpoint.loss != null) {
                return endpoint.loss;
            }
        }
        return null;
    }

    void drain() {
        takeOver(() -> {
            forEachActive(Endpoint::drain);
            return true;
        });
    }

    /** A NIC tells of a failure only to whoever polls, so this does that in place of a user who may be asleep. */
    void requireNoLoss(boolean evenIfReported) {
        if (!isActive() || !lock.tryTakeOver()) {
            return;
        }
        try {
            boolean idle = true;
            int count = activeCount.get();
            for (int i = 0; i < count; i++) {
                idle &= (evenIfReported || !active[i].lossReported) && active[i].poll();
            }
            if (idle) {
                deactivateAll(); // which spares the user the next takeover
            }
        } catch (RuntimeException e) {
            if (!closed) {
                throw lock.failed(e);
            }
        } finally {
            lock.handBack();
        }
    }

    /** Lets the round trips to several peers overlap. The wait for the first starts its own. */
    private void startCompleting() {
        for (int i = 1, count = activeCount.get(); i < count; i++) {
            var _ = active[i].isIdle();
        }
    }

    private synchronized Endpoint make(int peer) {
        if (closed) {
            throw new IllegalStateException("This context is closed");
        }
        Endpoint endpoint = byPeer.get(peer);
        if (endpoint == null) {
            endpoint = new Endpoint(fabric, peer, fabric.routes().to(peer), sizes, lock);
            activate(endpoint);
            byPeer.set(peer, endpoint);
        }
        return endpoint;
    }

    private void activate(Endpoint endpoint) {
        int count = activeCount.get();
        endpoint.active = true;
        active[count] = endpoint;
        activeCount.setRelease(count + 1); // a thread that reads the count without the lock then sees the entry
    }

    private void deactivateAll() {
        if (!concurrent) {
            forEachActive(endpoint -> endpoint.active = false);
            activeCount.setRelease(0);
        }
    }
}
