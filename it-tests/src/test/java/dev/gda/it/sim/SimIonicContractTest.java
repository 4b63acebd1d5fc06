package dev.gda.it.sim;

import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Family;
import dev.gda.testing.FullMatrixOnly;

@FullMatrixOnly
class SimIonicContractTest extends SimContract {
    SimIonicContractTest() {
        super(Simulation.of(Family.IONIC));
    }
}
