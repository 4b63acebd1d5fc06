package dev.gda.it.sim;

import dev.gda.api.Settings;
import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Family;
import dev.gda.tck.ProviderContract;
import dev.gda.testing.Matrix;
import java.time.Duration;

/** The contract of a direct provider over its simulated NIC. */
abstract class SimContract extends ProviderContract {
    private final Simulation simulation;

    SimContract(Simulation simulation) {
        this.simulation = simulation;
    }

    /** A NIC that takes every liberty that the rules allow, with small limits, and indices about to wrap. */
    static Simulation unruly(Family family) {
        return Simulation.of(family)
                .reorder()
                .delay(Duration.ofNanos(200_000))
                .startAt((1L << 32) - 5)
                .largestMessage(64 * 1024)
                .inlineLimit(32)
                .seed(Long.getLong("gda.sim.seed", 1));
    }

    @Override
    protected Settings.Builder settings() {
        return simulation.settings().toBuilder();
    }

    @Override
    protected boolean sampleOnly() {
        return !Matrix.FULL;
    }

    @Override
    protected double scale() {
        return super.scale() / 10;
    }

    @Override
    protected boolean registersLazily() {
        return true;
    }
}
