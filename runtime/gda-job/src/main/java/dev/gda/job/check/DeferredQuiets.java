package dev.gda.job.check;

import dev.gda.job.check.CheckLinks.Message;
import dev.gda.job.check.MemoryAccess.Channel;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.SequencedSet;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * The quiets of other ranks that wait for this one. A quiet may take any time, so it is served only when this rank cannot
 * go on without it. A rank that reads without having waited therefore reads stale data, however early the writer was.
 */
final class DeferredQuiets {
    /** The answer to a quiet whose last write landed because its time had run out. */
    static final long EXPIRED = 1;

    private static final int MOST_OUT_OF_TURN = 1024;
    private static final long STILL_IDLE_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    private record Quiet(
            Message message, Channel channel, MemoryAccess last, boolean beforeBarrier, long since, long lap) {}

    private final CheckLinks links;
    private final Deliveries deliveries;
    private final List<Quiet> quiets = new ArrayList<>();

    /** The times at which this rank entered the collectives that it is waiting in. */
    private final List<Long> collectives = new ArrayList<>();

    private final Deque<MemoryAccess> outOfTurn = new ArrayDeque<>();
    private long laps;
    private long lastIdle = System.nanoTime() - STILL_IDLE_NANOS;
    private boolean progressed;

    DeferredQuiets(CheckLinks links, Deliveries deliveries) {
        this.links = links;
        this.deliveries = deliveries;
    }

    void add(Message message, Channel channel, boolean beforeBarrier) {
        SequencedSet<MemoryAccess> held = deliveries.heldOf(channel);
        if (held.isEmpty()) {
            links.answer(message, 0, CheckLinks.NOTHING_LEARNT);
        } else {
            quiets.add(new Quiet(message, channel, held.getLast(), beforeBarrier, deliveries.now(), laps));
        }
    }

    void enterCollective(long entry) {
        collectives.add(entry);
        serve();
    }

    void leaveCollective(long entry) {
        collectives.remove(Long.valueOf(entry));
    }

    /** A word that this rank polls has a write to come. */
    void notIdle() {
        progressed = true;
    }

    /** Ends one lap of a polling loop. A quiet is served after a whole lap that found nothing to come. */
    void idle() {
        lastIdle = System.nanoTime();
        if (!progressed) {
            quiets.removeIf(quiet -> quiet.lap < laps && finish(quiet, _ -> {}));
        }
        laps++;
        progressed = false;
    }

    boolean isBlocked() {
        return !collectives.isEmpty() || System.nanoTime() - lastIdle < STILL_IDLE_NANOS;
    }

    void serve() {
        quiets.removeIf(quiet -> {
            if (isDue(quiet)) {
                return finish(quiet, _ -> {});
            }
            // Of ranks that quiet each other, the lowest goes first.
            return quiet.channel.rank() < links.rank && links.isCompleting() && finish(quiet, this::noteOutOfTurn);
        });
    }

    /**
     * If this rank's own quiet was answered only because time ran out, its peer may be polling with plain loads. Then so
     * may this rank, for what it let land meanwhile.
     */
    void ownQuietEnded(boolean expired) {
        if (expired) {
            outOfTurn.forEach(deliveries::assumePolled);
        }
        outOfTurn.clear();
    }

    private void noteOutOfTurn(MemoryAccess write) {
        outOfTurn.add(write);
        if (outOfTurn.size() > MOST_OUT_OF_TURN) {
            outOfTurn.remove();
        }
    }

    private boolean isDue(Quiet quiet) {
        Moment sent = quiet.message.sent();
        return !holdsAny(quiet)
                || sent.rank == links.rank
                // Unless the origin has passed that collective, which this rank is then about to leave.
                || collectives.stream().anyMatch(entry -> !sent.knows(links.rank, entry));
    }

    private boolean holdsAny(Quiet quiet) {
        SequencedSet<MemoryAccess> held = deliveries.heldOf(quiet.channel);
        return !held.isEmpty() && quiet.message.sent().follows(held.getFirst().issued);
    }

    private boolean finish(Quiet quiet, Consumer<MemoryAccess> landed) {
        // Time that has run out is paid for already, and a barrier would have waited for this rank anyway.
        if (holdsAny(quiet) && !quiet.beforeBarrier) {
            deliveries.charge(quiet.last.site, deliveries.now() - quiet.since);
        }
        while (holdsAny(quiet)) {
            MemoryAccess write = deliveries.heldOf(quiet.channel).getFirst();
            deliveries.land(write);
            landed.accept(write);
        }
        links.answer(quiet.message, quiet.last.expired ? EXPIRED : 0, CheckLinks.NOTHING_LEARNT);
        return true;
    }
}
