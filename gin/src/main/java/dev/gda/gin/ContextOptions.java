package dev.gda.gin;

import dev.gda.api.QueuePairOptions;
import org.jspecify.annotations.Nullable;

/** The sizes of a {@link GinContext}. Immutable; start from {@link #DEFAULT}. */
public final class ContextOptions {
    /** 64 signals, 64 counters, 4 barriers, 256 outstanding operations a peer, one thread at a time. */
    public static final ContextOptions DEFAULT = new ContextOptions(64, 64, 4, QueuePairOptions.DEFAULT, false, null);

    private static final int MOST = 1 << 20;

    private final int signals;
    private final int counters;
    private final int barriers;
    private final QueuePairOptions queuePairs;
    private final boolean threadSafe;
    private final @Nullable SignalDescriber describer;

    private ContextOptions(
            int signals,
            int counters,
            int barriers,
            QueuePairOptions queuePairs,
            boolean threadSafe,
            @Nullable SignalDescriber describer) {
        this.describer = describer;
        this.signals = checked(signals, "signals");
        this.counters = checked(counters, "counters");
        this.barriers = checked(barriers, "barriers");
        this.queuePairs = queuePairs;
        this.threadSafe = threadSafe;
    }

    public int signals() {
        return signals;
    }

    public int counters() {
        return counters;
    }

    /** Returns how many barriers can be in progress at once. */
    public int barriers() {
        return barriers;
    }

    /** Returns how many operations to one peer can be outstanding before the next has to wait. */
    public int depth() {
        return queuePairs.depth();
    }

    /** Returns whether several threads may post at once. */
    public boolean threadSafe() {
        return threadSafe;
    }

    public ContextOptions withSignals(int signals) {
        return new ContextOptions(signals, counters, barriers, queuePairs, threadSafe, describer);
    }

    public ContextOptions withCounters(int counters) {
        return new ContextOptions(signals, counters, barriers, queuePairs, threadSafe, describer);
    }

    public ContextOptions withBarriers(int barriers) {
        return new ContextOptions(signals, counters, barriers, queuePairs, threadSafe, describer);
    }

    public ContextOptions withDepth(int depth) {
        return new ContextOptions(signals, counters, barriers, queuePairs.withDepth(depth), threadSafe, describer);
    }

    public ContextOptions withThreadSafe(boolean threadSafe) {
        return new ContextOptions(signals, counters, barriers, queuePairs, threadSafe, describer);
    }

    public ContextOptions withSignalDescriber(SignalDescriber describer) {
        return new ContextOptions(signals, counters, barriers, queuePairs, threadSafe, describer);
    }

    @Nullable
    SignalDescriber describer() {
        return describer;
    }

    QueuePairOptions queuePairs() {
        return queuePairs;
    }

    private static int checked(int count, String what) {
        if (count < 0 || count > MOST) {
            throw new IllegalArgumentException("A context has from 0 to " + MOST + " " + what + ", not " + count);
        }
        return count;
    }
}
