package dev.gda.it.sim;

import dev.gda.sim.Simulation.Family;
import dev.gda.testing.FullMatrixOnly;

@FullMatrixOnly
class UnrulyBnxtContractTest extends SimContract {
    UnrulyBnxtContractTest() {
        super(unruly(Family.BNXT));
    }
}
