package dev.gda.shmem;

import dev.gda.api.concurrent.Waiter;
import dev.gda.shmem.core.ShmemEngine;
import dev.gda.shmem.core.WordWaits;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * An array of symmetric words on this PE, with a condition on each, to wait for or test as a whole. Each search starts
 * after the word found last, so no ready word is starved. One thread at a time; nothing allocates after it is made.
 */
public final class WaitSet {
    /** The index that stands for no word. */
    public static final int NONE = -1;

    private static final int MOST_NAMED = 4;

    private final int myPe;
    private final WordWaits waits;
    private final MemorySegment words;
    private final DataType type;
    private final Compare compare;
    private final long[] values;
    private final boolean[] excluded;
    private int included;
    private int next;
    private @Nullable Duration limit;

    WaitSet(ShmemEngine engine, WordWaits waits, MemorySegment words, DataType type, Compare compare, long value) {
        if (!type.isInteger()
                || words.byteSize() % type.bytes() != 0
                || words.byteSize() / type.bytes() > Integer.MAX_VALUE) {
            throw new IllegalArgumentException(
                    "A wait set takes a whole number of integers, and up to 2^31 - 1 of them, not " + words.byteSize()
                            + " bytes of " + type);
        }
        if (words.byteSize() > 0) {
            engine.heap.locateWord(words, 0, type.bytes());
        }
        this.myPe = engine.job.rank();
        this.waits = waits;
        this.words = words;
        this.type = type;
        this.compare = Objects.requireNonNull(compare);
        this.included = (int) (words.byteSize() / type.bytes());
        this.values = new long[included];
        this.excluded = new boolean[included];
        Arrays.fill(values, value);
    }

    /** Gives one word a value of its own to be compared with. */
    public WaitSet value(int index, long value) {
        values[index] = value;
        return this;
    }

    /** Leaves a word out, or takes it back in. */
    public WaitSet exclude(int index, boolean out) {
        included += Boolean.compare(excluded[index], out);
        excluded[index] = out;
        return this;
    }

    /** Limits each later wait, in place of the job's timeout. */
    public WaitSet timeout(Duration limit) {
        this.limit = Objects.requireNonNull(limit);
        return this;
    }

    /** Returns whether all words are ready, as they are in an empty set. */
    public boolean testAll() {
        for (int index = 0; index < values.length; index++) {
            if (!excluded[index] && !isReady(index)) {
                return waits.notYet();
            }
        }
        return true;
    }

    /** Returns the index of a ready word, or {@link #NONE}. */
    public int testAny() {
        for (int step = 0; step < values.length; step++) {
            int index = next;
            next = index + 1 == values.length ? 0 : index + 1;
            if (!excluded[index] && isReady(index)) {
                return index;
            }
        }
        waits.notYet();
        return NONE;
    }

    /** Stores the indices of all ready words in {@code ready}, which has room for every word, and returns how many. */
    public int testSome(int[] ready) {
        Objects.checkFromIndexSize(0, values.length, ready.length);
        int count = 0;
        for (int index = 0; index < values.length; index++) {
            if (!excluded[index] && isReady(index)) {
                ready[count++] = index;
            }
        }
        if (count == 0) {
            waits.notYet();
        }
        return count;
    }

    /** Waits until each word has been seen ready. */
    public void waitAll() {
        long wait = Waiter.BEGIN;
        for (int index = 0; index < values.length; index++) {
            while (!excluded[index] && !isReady(index)) {
                wait = pause(wait, "all");
            }
        }
    }

    /** Waits for a ready word and returns its index; for an empty set, returns {@link #NONE} at once. */
    public int waitAny() {
        long wait = Waiter.BEGIN;
        int index;
        while ((index = testAny()) == NONE && included > 0) {
            wait = pause(wait, "any");
        }
        return index;
    }

    /** As {@link #testSome}, once a word is ready; for an empty set, returns 0 at once. */
    public int waitSome(int[] ready) {
        long wait = Waiter.BEGIN;
        int count;
        while ((count = testSome(ready)) == 0 && included > 0) {
            wait = pause(wait, "some");
        }
        return count;
    }

    private boolean isReady(int index) {
        return WordWaits.holds(word(index), type, compare, values[index]);
    }

    private long word(int index) {
        return waits.peek(words, (long) index * type.bytes(), type.bytes());
    }

    private long pause(long wait, String howMany) {
        waits.check(wait);
        Waiter waiter = waits.waiter(limit);
        long limitNanos = waits.limitNanos(limit);
        long state = waiter.pause(wait, limitNanos);
        if (!Waiter.needsReport(state)) {
            return state;
        }
        return waiter.report(
                state,
                limitNanos,
                howMany + " of " + included + " words on PE " + myPe + " to be " + compare + " their values"
                        + describeUnready());
    }

    private String describeUnready() {
        StringBuilder text = new StringBuilder();
        for (int index = 0, named = 0; index < values.length && named < MOST_NAMED; index++) {
            if (!excluded[index] && !isReady(index)) {
                named++;
                text.append("; word " + index + " is " + word(index) + ", against " + values[index]);
            }
        }
        return text.toString();
    }
}
