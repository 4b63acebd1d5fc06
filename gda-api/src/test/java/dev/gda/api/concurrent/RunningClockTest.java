package dev.gda.api.concurrent;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import org.junit.jupiter.api.Test;

class RunningClockTest {
    /** To the clock, a time in which nobody reads it is a stop. */
    @Test
    void countsStepsButNotStops() throws InterruptedException {
        long start = RunningClock.nanos();
        Thread.sleep(50);
        assertThat(RunningClock.nanos() - start).isGreaterThanOrEqualTo(50_000_000);
        start = RunningClock.nanos();
        Thread.sleep(Duration.ofNanos(2 * RunningClock.STEP_NANOS));
        assertThat(RunningClock.nanos() - start).isBetween(RunningClock.STEP_NANOS, 3 * RunningClock.STEP_NANOS / 2);
    }
}
