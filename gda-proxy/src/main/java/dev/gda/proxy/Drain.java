package dev.gda.proxy;

import dev.gda.proxy.layout.RingLayout;
import java.lang.invoke.VarHandle;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The consumer of one ring. Proxy thread only, except where noted. */
final class Drain {
    private static final int LARGEST_BATCH = 256;
    private static final int SMALLEST_LIMIT = 16;

    final Ring ring;
    private final @Nullable Lane[] lanes;
    private final int largestBatch;
    private final @Nullable Pace pace;
    private final Poster poster;
    private final Tally tally;

    /** The lanes that have something to ring for or to report. */
    private final Lane[] listed;

    private int listedCount;
    private long tail;
    private boolean stalled;
    private volatile @Nullable CommandFailedException misdirected;

    @SuppressWarnings("NullAway") // only the first listedCount entries of listed are read
    Drain(Ring ring, List<@Nullable Link> links, Tally tally, boolean oneProducer) {
        this.ring = ring;
        // A part of the ring, so that producers refill one part while the next is posted.
        this.largestBatch = Math.min(Math.clamp(ring.slots / 4, SMALLEST_LIMIT, LARGEST_BATCH), ring.slots);
        this.pace = oneProducer && largestBatch >= Pace.STRIDE ? new Pace(ring) : null;
        this.poster = new Poster(ring, largestBatch);
        this.tally = tally;
        this.lanes = new Lane[links.size()];
        this.listed = new Lane[links.size()];
        for (int index = 0; index < lanes.length; index++) {
            Link link = links.get(index);
            lanes[index] = link == null ? null : new Lane(link, ring, index, tally);
        }
    }

    /** Any thread. */
    @Nullable
    Lane lane(int queuePair) {
        return queuePair < lanes.length ? lanes[queuePair] : null;
    }

    /** Any thread: returns the failure of the first command that named no queue pair of this ring. */
    @Nullable
    CommandFailedException misdirected() {
        return misdirected;
    }

    /** Returns whether a command waits to be posted or to complete. */
    boolean isBusy() {
        return stalled || listedCount > 0;
    }

    /** Posts a batch and reports completions. Returns whether anything happened. */
    boolean step() {
        int ready = pace != null && pace.followsStream() ? pace.countReady(tail) : countReady();
        // Commands may be waiting during a hold, so the thread must not go to sleep then.
        boolean worked = ready > 0 ? post(ready) : pace != null && pace.followsStream();
        for (int index = listedCount - 1; index >= 0; index--) {
            Lane lane = listed[index];
            worked |= lane.retire();
            if (lane.isIdle()) {
                lane.listed = false;
                listed[index] = listed[--listedCount];
            }
        }
        return worked;
    }

    /** Has the next step tell the producers of queue pairs that failed while they had nothing outstanding. */
    void listFailedLanes() {
        for (Lane lane : lanes) {
            if (lane != null && lane.failure() == null && lane.link.failure() != null) {
                list(lane);
            }
        }
    }

    private int countReady() {
        int ready = 0;
        while (ready < largestBatch
                && Slots.get(Slots.of(ring.firstSlot, ring.slots, tail + ready + 1), RingLayout.SEQUENCE)
                        == tail + ready + 1) {
            ready++;
        }
        if (ready == 0 && Slots.get(Slots.of(ring.firstSlot, ring.slots, tail + 1), RingLayout.SEQUENCE) < 0) {
            return countStamped();
        }
        // Pairs with the producers' release fence: the fields of these commands are read only after their numbers.
        VarHandle.acquireFence();
        return ready;
    }

    private int countStamped() {
        int ready = 0;
        while (ready < largestBatch && Stamps.settle(ring, tail + ready + 1)) {
            ready++;
        }
        return ready;
    }

    private boolean post(int ready) {
        int taken = 0;
        while (taken < ready) {
            int more = take(tail + taken + 1, ready - taken);
            if (more == 0) {
                break;
            }
            taken += more;
        }
        if (taken < ready && (taken > 0 || !stalled)) {
            tally.stalls++;
        }
        stalled = taken < ready;
        if (taken == 0) {
            return false;
        }
        tally.commands += taken;
        tally.batches++;
        if (pace != null) {
            pace.took(taken);
        }
        tail += taken;
        // Release, so that every read of these slots comes before a producer overwrites them.
        ring.release(RingLayout.RING_TAIL, tail);
        return true;
    }

    private int take(long sequence, int ready) {
        long header = ring.get(ring.slot(sequence) + RingLayout.HEADER);
        Lane lane = lane(RingLayout.queuePair(header));
        if (lane == null) {
            tally.errors++;
            if (misdirected == null) {
                misdirected = Poster.malformed(sequence, header, CommandError.QUEUE_PAIR);
            }
            ring.reportError(RingLayout.errorWord(sequence, CommandError.QUEUE_PAIR));
        } else {
            list(lane);
            if (lane.accepts()) {
                return poster.post(lane, header, sequence, ready);
            }
            lane.drop(sequence);
        }
        poster.abandon();
        return 1;
    }

    private void list(Lane lane) {
        if (!lane.listed) {
            lane.listed = true;
            listed[listedCount++] = lane;
        }
    }
}
