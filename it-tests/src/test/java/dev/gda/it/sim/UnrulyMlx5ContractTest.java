package dev.gda.it.sim;

import dev.gda.sim.Simulation.Family;
import dev.gda.testing.FullMatrixOnly;

@FullMatrixOnly
class UnrulyMlx5ContractTest extends SimContract {
    UnrulyMlx5ContractTest() {
        super(unruly(Family.MLX5));
    }
}
