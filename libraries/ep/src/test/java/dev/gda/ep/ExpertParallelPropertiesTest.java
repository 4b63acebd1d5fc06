package dev.gda.ep;

import dev.gda.testing.Matrix;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import net.jqwik.api.constraints.IntRange;

class ExpertParallelPropertiesTest {
    @Property(tries = 14, seed = "8", shrinking = ShrinkingMode.OFF)
    void roundsEqualTheSerialReference(@ForAll @IntRange(min = 1, max = 8) int ranks, @ForAll long seed) {
        Cluster.mapped(ranks).check(HostLayer::new, seed, 2, Matrix.pick(1, 5));
    }

    @Property(tries = 1, seed = "8", shrinking = ShrinkingMode.OFF)
    void hundredsOfRoundsNeedNoReset(@ForAll long seed) {
        Cluster.mapped(3).check(HostLayer::new, seed, 2, Matrix.pick(10, 100));
    }
}
