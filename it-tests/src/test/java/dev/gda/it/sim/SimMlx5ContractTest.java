package dev.gda.it.sim;

import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Family;

class SimMlx5ContractTest extends SimContract {
    SimMlx5ContractTest() {
        super(Simulation.of(Family.MLX5));
    }
}
