package dev.gda.it.sim;

import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Family;
import dev.gda.testing.FullMatrixOnly;

@FullMatrixOnly
class SimBnxtContractTest extends SimContract {
    SimBnxtContractTest() {
        super(Simulation.of(Family.BNXT));
    }
}
