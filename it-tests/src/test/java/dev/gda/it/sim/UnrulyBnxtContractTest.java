package dev.gda.it.sim;

import dev.gda.sim.Simulation.Family;

class UnrulyBnxtContractTest extends SimContract {
    UnrulyBnxtContractTest() {
        super(unruly(Family.BNXT));
    }
}
