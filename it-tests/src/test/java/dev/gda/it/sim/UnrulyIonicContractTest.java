package dev.gda.it.sim;

import dev.gda.sim.Simulation.Family;
import dev.gda.testing.FullMatrixOnly;

@FullMatrixOnly
class UnrulyIonicContractTest extends SimContract {
    UnrulyIonicContractTest() {
        super(unruly(Family.IONIC).collapsedCompletions().firmware(1));
    }
}
