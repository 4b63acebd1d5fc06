package dev.gda.it.sim;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.gda.api.Device;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.mux.Providers;
import dev.gda.sim.Simulation;
import dev.gda.testing.Eventually;
import java.util.stream.Stream;

/** Two simulated NICs, a connected queue pair on each, and zeroed memory on both sides. */
final class Pair implements AutoCloseable {
    static final int SIZE = 64 * 1024;

    final Device origin;
    final Device target;
    final Region local;
    final Region exposed;
    final RemoteRegion remote;
    QueuePair queue;
    QueuePair targetQueue;

    Pair(Simulation simulation) {
        this(simulation, QueuePairOptions.DEFAULT);
    }

    Pair(Simulation simulation, QueuePairOptions options) {
        this(open(simulation, "sim0"), open(simulation, "sim0"), options);
    }

    Pair(Device origin, Device target, QueuePairOptions options) {
        this.origin = origin;
        this.target = target;
        local = origin.allocate(SIZE);
        exposed = target.allocate(SIZE);
        remote = origin.importRegion(exposed.descriptor());
        connect(options);
    }

    /** Each family, and each with a collapsed completion queue where it has one. */
    static Stream<Simulation> everyKindOfRing() {
        return Stream.of(Simulation.Family.values()).flatMap(family -> {
            Simulation plain = Simulation.of(family);
            return family == Simulation.Family.MLX5 ? Stream.of(plain) : Stream.of(plain, plain.collapsedCompletions());
        });
    }

    static Device open(Simulation simulation, String device) {
        Settings.Builder settings = simulation.settings().toBuilder().timeout(Eventually.PATIENCE);
        return Providers.load().open(settings.set("devices", device).build());
    }

    /** Replaces the queue pairs, and leaves the old ones open. */
    void connect(QueuePairOptions options) {
        queue = origin.createQueuePair(options.withPeer("the target"));
        targetQueue = target.createQueuePair(options);
        queue.connect(targetQueue.endpoint());
        targetQueue.connect(queue.endpoint());
    }

    void putLong(long offset, long value, int options) {
        queue.putLong(value, remote.address() + offset, remote.key(), options);
    }

    void get(long localOffset, long offset, long bytes, int options) {
        queue.get(local.address() + localOffset, local.key(), remote.address() + offset, remote.key(), bytes, options);
    }

    long landed(long offset) {
        return (long) JAVA_LONG.varHandle().getVolatile(exposed.segment(), offset);
    }

    /** Returns what the posts or the quiet behind them threw. */
    PostFailedException failureOf(Runnable posts) {
        return catchThrowableOfType(PostFailedException.class, () -> {
            posts.run();
            queue.quiet();
        });
    }

    @Override
    public void close() {
        origin.close();
        target.close();
    }
}
