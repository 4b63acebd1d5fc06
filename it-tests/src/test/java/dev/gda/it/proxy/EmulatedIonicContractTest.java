package dev.gda.it.proxy;

import dev.gda.sim.Simulation;

/** The hardest NIC for the proxy: a small inline limit, no working atomics, and every liberty with order. */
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
