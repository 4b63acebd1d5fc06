package dev.gda.it.proxy;

import dev.gda.sim.Simulation;
import dev.gda.testing.FullMatrixOnly;

/** The hardest NIC for the proxy: a small inline limit, no working atomics, and every liberty with order. */
@FullMatrixOnly
class EmulatedIonicContractTest extends ProxiedContract {
    EmulatedIonicContractTest() {
        super(
                Simulation.of(Simulation.Family.IONIC)
                        .atomics(Simulation.Atomics.ABSENT)
                        .inlineLimit(32)
                        .reorder()
                        .settings(),
                true);
    }

    @Override
    protected boolean sampleOnly() {
        return false;
    }
}
