package dev.gda.api.concurrent;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class OwnCoreTest {
    private final OwnCore core = new OwnCore();

    @Test
    void aYieldThatFindsNobodyOrABusyThreadLeavesTheSpin() {
        core.yielded(0, 1_000);
        core.yielded(1_000, 3_000_000);
        assertThat(core.spins(3_000_000, 10_000)).isTrue();
        assertThat(core.spins(3_000_000, 60_000)).isFalse();
    }

    @Test
    void aYieldToAnotherSpinningRankEndsSpinningForAWhile() {
        core.yielded(0, 55_000);
        assertThat(core.spins(500_000, 10_000)).isFalse();
        assertThat(core.spins(1_100_000, 10_000)).isTrue();
    }
}
