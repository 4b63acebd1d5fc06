package dev.gda.it.proxy;

import dev.gda.sim.Simulation;
import dev.gda.testing.FullMatrixOnly;

@FullMatrixOnly
class ProxiedBnxtContractTest extends ProxiedContract {
    ProxiedBnxtContractTest() {
        super(
                Simulation.of(Simulation.Family.BNXT)
                        .reorder()
                        .largestMessage(64 * 1024)
                        .settings(),
                false);
    }
}
