package dev.gda.shmem;

import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.job.Job;
import dev.gda.job.fabric.Fabric;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.memory.LocalKeys;
import dev.gda.shmem.transport.Channel;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArraySet;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/** What one PE's contexts and teams share, and the order in which all of it ends. Thread-safe. */
final class Engine {
    private static final long LOSS_CHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(200);

    final Job job;
    final Fabric fabric;
    final LocalKeys keys = new LocalKeys();
    final Heap heap;

    /** Apart from the contexts, so that a quiet never waits for a collective's traffic. */
    final Channel collectiveChannel;

    /** For waits with a limit of their own, which are no sign of deadlock. */
    final Waiter timedWaiter;

    private final Set<Context> contexts = new CopyOnWriteArraySet<>(); // walked without allocating
    private final Set<Team> teams = ConcurrentHashMap.newKeySet();
    private final boolean posts;
    private volatile boolean closing;
    private volatile long lastLossCheck = System.nanoTime();

    /** Collective. */
    Engine(Job job) {
        this.job = job;
        this.fabric = Fabric.open(job.world());
        try {
            this.heap = new Heap(fabric, keys);
        } catch (RuntimeException e) {
            fabric.close();
            throw e;
        }
        this.posts =
                IntStream.range(0, job.size()).anyMatch(pe -> !fabric.route(pe).cpuAtomics());
        this.collectiveChannel = newChannel(true);
        this.timedWaiter = fabric.waiter().another();
        fabric.onEnd(this::ended);
    }

    Channel newChannel(boolean threadSafe) {
        return new Channel(fabric, keys, threadSafe);
    }

    <C extends Context> C adopt(C context) {
        contexts.add(context);
        fabric.check();
        return context;
    }

    Team adopt(Team team) {
        teams.add(team);
        return team;
    }

    void destroy(Context context) {
        if (contexts.remove(context)) {
            try {
                if (!fabric.hasEnded()) {
                    context.transfers.quietBeforeClose();
                }
            } finally {
                context.transfers.close();
            }
        }
    }

    void destroyContextsOf(Team team) {
        contexts.stream().filter(context -> context.team() == team).forEach(this::destroy);
    }

    /** For waits on memory: the answer to a put that was lost never comes, and nobody else may be looking. */
    void lookForLosses() {
        if (posts && System.nanoTime() - lastLossCheck >= LOSS_CHECK_NANOS) {
            lastLossCheck = System.nanoTime();
            contexts.forEach(context -> context.transfers.requireNoLoss());
            collectiveChannel.requireNoLoss();
        }
    }

    void forget(Team team) {
        teams.remove(team);
    }

    void close() {
        closing = true;
        try {
            fabric.check();
            // Peers take the news of this close to mean that all this PE sent has landed.
            contexts.forEach(context -> context.transfers.quietBeforeClose());
            collectiveChannel.quiet();
        } catch (RuntimeException e) {
            job.abort("it closed after " + e);
        }
        Cleanup cleanup = new Cleanup().run(job::close);
        contexts.forEach(context -> cleanup.run(context.transfers::close));

        cleanup.run(collectiveChannel::close);
        teams.forEach(team -> cleanup.run(team::release));
        cleanup.run(this::unmap);
        // Other threads could make contexts until the fabric closed.
        contexts.forEach(context -> cleanup.run(context.transfers::close));
        contexts.clear();
        cleanup.finish();
    }

    /** Blocks alias the heap and peers' mappings, so nothing is unmapped unless all blocks have been invalidated. */
    private void unmap() {
        heap.invalidate();
        new Cleanup().run(heap.space()::close).run(fabric::close).finish();
    }

    private void ended() {
        contexts.forEach(context -> context.transfers.forgetMappings());
        if (closing) {
            // No PE can go on after a failure, so there is nothing to stay for.
            job.abort("it closed after a failure");
        }
    }
}
