package dev.gda.it.soak;

import dev.gda.testing.Eventually;
import java.util.SplittableRandom;

/**
 * All that decides what one trial does, but for timing.
 *
 * @param effort how often to repeat things: 1 in CI, 10 for hundreds of times
 */
record Plan(Topology topology, long seed, int effort) {
    /** Stretches pauses and time limits, so that they mean the same on an emulated machine. */
    static final int SLOWNESS = (int) Math.max(1, Eventually.PATIENCE.toMinutes());

    int ranks() {
        return random("ranks").nextInt(topology.spansHosts() ? 3 : 2, 5);
    }

    /** Returns numbers that are the same wherever the same purpose is given. */
    SplittableRandom random(Object... purpose) {
        long mixed = seed;
        for (Object part : purpose) {
            mixed = new SplittableRandom(mixed + part.toString().hashCode()).nextLong();
        }
        return new SplittableRandom(mixed);
    }

    /** Draws from 1 to {@code most}, each order of magnitude as often as any other. */
    static int anyMagnitude(SplittableRandom random, int most) {
        return (int) Math.pow(most + 1, random.nextDouble());
    }
}
