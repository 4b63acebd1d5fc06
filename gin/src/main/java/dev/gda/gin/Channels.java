package dev.gda.gin;

import dev.gda.job.fabric.Fabric;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A context's channels. Each is made when first needed, so peers that are mapped or never addressed cost nothing. */
final class Channels {
    private final Fabric fabric;
    private final ContextOptions options;
    private final AtomicLongArray counters;
    private final AtomicReferenceArray<@Nullable Channel> byPeer;
    private volatile Channel[] made = {};
    private volatile @Nullable Thread poster;
    private volatile boolean deferred;

    Channels(Fabric fabric, ContextOptions options, AtomicLongArray counters) {
        this.fabric = fabric;
        this.options = options;
        this.counters = counters;
        this.byPeer = new AtomicReferenceArray<>(fabric.group().size());
    }

    @Nullable
    Channel ifMade(int peer) {
        if (peer < 0 || peer >= byPeer.length()) {
            throw Window.noSuchPeer(peer, byPeer.length());
        }
        return byPeer.get(peer);
    }

    /** Returns the channel for a post by the calling thread. */
    @SuppressWarnings("ReferenceEquality")
    Channel toPostOn(int peer) {
        if (!options.threadSafe() && poster != Thread.currentThread()) {
            poster = Thread.currentThread();
        }
        Channel channel = byPeer.get(peer);
        return channel != null ? channel : make(peer);
    }

    /** Call it after the post, so that a ring in between cannot clear the note and miss the post. */
    void noteDeferred() {
        if (!deferred) {
            deferred = true;
        }
    }

    /** Returns whether the calling thread may touch the queue pairs without having been told to. */
    boolean areCallersToDrive() {
        return options.threadSafe() || Thread.currentThread().equals(poster);
    }

    /** Returns whether the last thread that posted has ended. */
    boolean areOrphaned() {
        Thread last = poster;
        return last != null && !last.isAlive();
    }

    void ringDeferred() {
        if (deferred) {
            deferred = false;
            forEach(Channel::ringDoorbell);
        }
    }

    boolean hasDeferred() {
        return deferred;
    }

    /** Starts every channel's completion, so that waiting for them in turn takes no longer than the slowest. */
    void hasten() {
        forEach(Channel::isIdle);
    }

    void forEach(Consumer<Channel> action) {
        try {
            for (Channel channel : made) {
                action.accept(channel);
            }
        } catch (RuntimeException e) {
            throw fabric.explain(e);
        }
    }

    private synchronized Channel make(int peer) {
        Channel channel = byPeer.get(peer);
        if (channel == null) {
            channel = new Channel(fabric, peer, options, counters);
            Channel[] more = Arrays.copyOf(made, made.length + 1);
            more[made.length] = channel;
            made = more;
            byPeer.set(peer, channel);
        }
        return channel;
    }
}
