package dev.gda.it.sim;

import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Family;

class SimBnxtContractTest extends SimContract {
    SimBnxtContractTest() {
        super(Simulation.of(Family.BNXT));
    }
}
