package dev.gda.proxy.consumer;

import dev.gda.proxy.CommandError;
import dev.gda.proxy.CommandFailedException;
import dev.gda.proxy.layout.RingLayout;
import dev.gda.proxy.posting.LiveCounters;
import dev.gda.proxy.ring.RingBuffer;
import dev.gda.proxy.ring.SlotWords;
import dev.gda.proxy.ring.Stamps;
import java.lang.invoke.VarHandle;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The consumer of one ring. Proxy thread only, except where noted. */
public final class RingConsumer {
    private static final int LARGEST_BATCH = 256;
    private static final int SMALLEST_LIMIT = 16;

    public final RingBuffer ring;
    private final @Nullable CommandTracker[] trackers;
    private final int largestBatch;
    private final boolean takesStamps;
    private final CommandPoster poster;
    private final LiveCounters counts;

    /** The trackers that have a doorbell to ring or a completion to report. */
    private final CommandTracker[] listed;

    private int listedCount;
    private long tail;
    private boolean stalled;
    private volatile @Nullable CommandFailedException misdirected;

    @SuppressWarnings("NullAway") // only the first listedCount entries of listed are read
    public RingConsumer(
            RingBuffer ring, List<@Nullable Destination> destinations, LiveCounters counts, boolean oneProducer) {
        this.ring = ring;
        this.takesStamps = !oneProducer;
        // A part of the ring, so that producers refill one part while the next is posted.
        this.largestBatch = Math.min(Math.clamp(ring.slots / 4, SMALLEST_LIMIT, LARGEST_BATCH), ring.slots);
        this.poster = new CommandPoster(ring, largestBatch);
        this.counts = counts;
        this.trackers = new CommandTracker[destinations.size()];
        this.listed = new CommandTracker[destinations.size()];
        for (int index = 0; index < trackers.length; index++) {
            Destination destination = destinations.get(index);
            trackers[index] = destination == null ? null : new CommandTracker(destination, ring, index, counts);
        }
    }

    /** Any thread. */
    public @Nullable CommandTracker tracker(int queuePair) {
        return queuePair < trackers.length ? trackers[queuePair] : null;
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
        int ready = countReady();
        boolean worked = ready > 0 && post(ready);
        for (int index = listedCount - 1; index >= 0; index--) {
            CommandTracker tracker = listed[index];
            worked |= tracker.retire();
            if (tracker.isIdle()) {
                tracker.listed = false;
                listed[index] = listed[--listedCount];
            }
        }
        return worked;
    }

    /** Has the next step tell the producers of queue pairs that failed while they had nothing outstanding. */
    void listFailedTrackers() {
        for (CommandTracker tracker : trackers) {
            if (tracker != null && tracker.failure() == null && tracker.link.failure() != null) {
                list(tracker);
            }
        }
    }

    private int countReady() {
        int ready = 0;
        while (ready < largestBatch
                && SlotWords.get(SlotWords.of(ring.firstSlot, ring.slots, tail + ready + 1), RingLayout.SEQUENCE)
                        == tail + ready + 1) {
            ready++;
        }
        if (ready == 0 && SlotWords.get(SlotWords.of(ring.firstSlot, ring.slots, tail + 1), RingLayout.SEQUENCE) < 0) {
            return countStamped();
        }
        // Pairs with the producers' release fence: the fields of these commands are read only after their numbers.
        VarHandle.acquireFence();
        return ready;
    }

    private int countStamped() {
        int ready = 0;
        while (ready < largestBatch && Stamps.tryUnpack(ring, tail + ready + 1)) {
            ready++;
        }
        return ready;
    }

    private boolean post(int ready) {
        int taken = 0;
        while (taken < ready) {
            long sequence = tail + taken + 1;
            long header = ring.get(ring.slot(sequence) + RingLayout.HEADER);
            int more = take(sequence, header, ready - taken);
            if (more == 0) {
                break;
            }
            if (takesStamps && RingLayout.inlineLength(header) > Long.BYTES) {
                Stamps.clearLookalikes(ring, sequence);
            }
            taken += more;
        }
        if (taken < ready && (taken > 0 || !stalled)) {
            counts.stalls++;
        }
        stalled = taken < ready;
        if (taken == 0) {
            return false;
        }
        counts.commands += taken;
        counts.batches++;

        tail += taken;
        // Release, so that every read of these slots comes before a producer overwrites them.
        ring.release(RingLayout.RING_TAIL, tail);
        return true;
    }

    private int take(long sequence, long header, int ready) {
        CommandTracker tracker = tracker(RingLayout.queuePair(header));
        if (tracker == null) {
            counts.errors++;
            if (misdirected == null) {
                misdirected = CommandPoster.malformed(sequence, header, CommandError.QUEUE_PAIR);
            }
            ring.reportError(RingLayout.errorWord(sequence, CommandError.QUEUE_PAIR));
        } else {
            list(tracker);
            if (tracker.accepts()) {
                return poster.post(tracker, header, sequence, ready);
            }
            tracker.drop(sequence);
        }
        poster.abandon();
        return 1;
    }

    private void list(CommandTracker tracker) {
        if (!tracker.listed) {
            tracker.listed = true;
            listed[listedCount++] = tracker;
        }
    }
}
