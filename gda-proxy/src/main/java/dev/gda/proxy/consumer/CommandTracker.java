package dev.gda.proxy.consumer;

import dev.gda.api.PostFailedException;
import dev.gda.api.Status;
import dev.gda.proxy.CommandError;
import dev.gda.proxy.atomics.AtomicEmulator;
import dev.gda.proxy.layout.RingLayout;
import dev.gda.proxy.posting.BatchedQueuePair;
import dev.gda.proxy.posting.LiveCounters;
import dev.gda.proxy.ring.RingBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The commands of one ring to one queue pair, from their posting until the ring's producers are told how they ended.
 * Proxy thread only, except for {@link #failure}.
 */
public final class CommandTracker {
    public final BatchedQueuePair link;
    final @Nullable AtomicEmulator emulation;

    /** Whether the consumer has this tracker in its list of those to {@link #retire}. */
    boolean listed;

    private final RingBuffer ring;
    private final long state;
    private final LiveCounters counts;

    // A queue of runs. A run is some commands with consecutive numbers and one request each, or a single command, or
    // (with a count of 0) a leading piece of one. It is done when the queue pair and the atomics' replies pass it.
    private final long[] lastSequences;
    private final long[] marks;
    private final long[] atomics;
    private final int[] lengths;
    private final char[] counters;
    private int head;
    private int tail;

    private @Nullable CommandFailure rejection;
    private boolean accepting = true;
    private volatile @Nullable CommandFailure failure;

    CommandTracker(Destination destination, RingBuffer ring, int index, LiveCounters counts) {
        this.link = destination.link();
        this.emulation = destination.emulator();
        this.ring = ring;
        this.state = RingLayout.state(index);
        this.counts = counts;
        int capacity = Integer.highestOneBit(link.depth) * 2;
        lastSequences = new long[capacity];
        marks = new long[capacity];
        atomics = new long[capacity];
        lengths = new int[capacity];
        counters = new char[capacity];
    }

    public @Nullable CommandFailure failure() {
        return failure;
    }

    /** After a failure every later command is dropped: a signal must not vouch for a put that never happened. */
    boolean accepts() {
        return accepting && link.failure() == null;
    }

    public boolean isFull() {
        return tail - head == marks.length;
    }

    boolean isIdle() {
        return head == tail;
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

    /** Notes that the link's latest requests are those of {@code count} commands up to {@code lastSequence}. */
    void posted(long lastSequence, int count, int counter) {
        int run = tail++ & (marks.length - 1);
        lastSequences[run] = lastSequence;
        marks[run] = link.mark();
        atomics[run] = atomicsSent();
        lengths[run] = count;
        counters[run] = (char) counter;
    }

    /** Fails a command that was not posted. That is reported once those before it have ended. */
    void reject(long sequence, CommandError error, RuntimeException cause) {
        counts.errors++;
        if (accepting) {
            accepting = false;
            rejection = new CommandFailure(sequence, error, cause);
        }
    }

    /** Drops a command that this tracker no longer {@link #accepts}. */
    void drop(long sequence) {
        RuntimeException cause = link.failure();
        if (accepting && cause != null) {
            CommandFailure flushed = flushed(sequence, cause);
            reject(sequence, flushed.error(), flushed.cause());
        } else {
            counts.errors++;
        }
    }

    /** Rings the doorbell, and reports completions. Returns whether there were any. */
    boolean retire() {
        int before = head;
        if (link.failure() == null) {
            try {
                link.ringDoorbell();
                retireCompleted();
            } catch (RuntimeException e) {
                link.fail(e);
            }
        }
        RuntimeException cause = link.failure();
        if (cause != null && failure == null) {
            attribute(cause);
        } else if (rejection != null && isIdle() && failure == null) {
            report(rejection);
        }
        return head != before;
    }

    private void retireCompleted() {
        long completed = 0;
        try {
            while (!isIdle() && link.hasCompleted(marks[oldest()])) {
                if (atomics[oldest()] > atomicsAnswered()) {
                    RuntimeException refusal = refusal();
                    if (refusal != null) {
                        link.fail(refusal);
                    }
                    break;
                }
                completed = Math.max(completed, finishOldest());
            }
        } finally {
            publish(completed);
        }
    }

    /** Returns the number of the last command that is now complete, or 0 for a piece. */
    private long finishOldest() {
        int run = oldest();
        head++;
        if (counters[run] != RingLayout.NO_COUNTER) {
            long counter = ring.counter(counters[run] - 1);
            ring.release(counter, ring.get(counter) + 1);
        }
        return lengths[run] == 0 ? 0 : lastSequences[run];
    }

    private void publish(long completed) {
        if (completed != 0) {
            // Release, so that a producer who sees this also sees what gets and atomics brought back.
            ring.release(state + RingLayout.STATE_COMPLETED, completed);
        }
    }

    /** Finds the first command that the link's failure hit. */
    private void attribute(RuntimeException cause) {
        accepting = false;
        while (!isIdle() && atomics[oldest()] <= atomicsAnswered() && link.hadCompleted(marks[oldest()])) {
            publish(finishOldest());
        }
        if (isIdle()) {
            report(rejection != null ? rejection : flushed(0, cause));
            return;
        }
        int run = oldest();
        int left = Math.max(1, lengths[run]);
        while (left > 1 && atomics[run] <= atomicsAnswered() && link.hadCompleted(marks[run] - left + 1)) {
            publish(lastSequences[run] - --left);
        }
        long sequence = lastSequences[run] - left + 1;
        boolean firstToFail = link.hadCompleted(marks[run] - left) && atomics[run] <= atomicsAnswered() + 1;
        for (counts.errors += left, head++; !isIdle(); head++) {
            counts.errors += lengths[oldest()];
        }
        report(
                firstToFail
                        ? new CommandFailure(sequence, CommandFailure.errorOf(cause), cause)
                        : flushed(sequence, cause));
    }

    /** Describes the failure to a command that did not cause it. */
    private CommandFailure flushed(long sequence, RuntimeException cause) {
        if (cause instanceof PostFailedException post && CommandFailure.errorOf(cause) != CommandError.CONNECTION) {
            return new CommandFailure(
                    sequence,
                    CommandError.FLUSHED,
                    new PostFailedException(
                            Status.FLUSHED, post.operation(), link.peer, String.valueOf(cause.getMessage())));
        }
        return new CommandFailure(sequence, CommandError.CONNECTION, cause);
    }

    private void report(CommandFailure ended) {
        failure = ended;
        long word = RingLayout.errorWord(ended.sequence(), ended.error());
        ring.release(state + RingLayout.STATE_ERROR, word);
        ring.reportError(word);
    }

    private int oldest() {
        return head & (marks.length - 1);
    }
}
