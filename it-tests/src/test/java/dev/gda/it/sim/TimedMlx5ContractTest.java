package dev.gda.it.sim;

import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Family;
import dev.gda.testing.FullMatrixOnly;
import java.time.Duration;

@FullMatrixOnly
class TimedMlx5ContractTest extends SimContract {
    TimedMlx5ContractTest() {
        super(Simulation.of(Family.MLX5).rate(400).latency(Duration.ofNanos(2000)));
    }

    @Override
    protected boolean sampleOnly() {
        return true;
    }
}
