package dev.gda.it.nic;

import static org.openjdk.jcstress.annotations.Expect.ACCEPTABLE;
import static org.openjdk.jcstress.annotations.Expect.FORBIDDEN;

import dev.gda.api.concurrent.AsymmetricFence;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.Outcome;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.II_Result;

/** Dekker's pattern as a post and a close use it: the poster has no fence of its own. */
@JCStressTest
@Outcome(id = "0, 0", expect = FORBIDDEN, desc = "Neither saw the other: a close would free the rings under a post")
@Outcome(expect = ACCEPTABLE, desc = "At least one saw the other")
@State
public class FenceStress {
    // On cache lines of their own, so that the poster's load need not wait for its store.
    private static final int POSTING = 32;
    private static final int CLOSED = 64;

    private static final byte[] COLD = new byte[64 << 20];
    private static final int MISSES = 24;
    private static final int STRIDE = 1_000_003;

    private final AtomicIntegerArray flags = new AtomicIntegerArray(96);
    private final AtomicInteger arrived = new AtomicInteger();

    @Actor
    public void poster(II_Result result) {
        int first = ThreadLocalRandom.current().nextInt();
        meet();
        // Stores leave in order, so these cache misses hold the flag back for long enough to show.
        for (int i = 0; i < MISSES; i++) {
            COLD[(first + i * STRIDE) & (COLD.length - 1)] = 1;
        }
        flags.setOpaque(POSTING, 1);
        result.r1 = flags.get(CLOSED);
    }

    @Actor
    public void closer(II_Result result) {
        meet();
        flags.set(CLOSED, 1);
        AsymmetricFence.fenceAllThreads();
        result.r2 = flags.get(POSTING);
    }

    /** Without this the poster, which is far quicker, would run ahead and never race. */
    private void meet() {
        flags.get(POSTING);
        flags.get(CLOSED);
        arrived.incrementAndGet();
        while (arrived.get() < 2) {
            Thread.onSpinWait();
        }
    }
}
