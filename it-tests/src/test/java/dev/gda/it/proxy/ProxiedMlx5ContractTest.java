package dev.gda.it.proxy;

import dev.gda.sim.Simulation;
import dev.gda.testing.FullMatrixOnly;

@FullMatrixOnly
class ProxiedMlx5ContractTest extends ProxiedContract {
    ProxiedMlx5ContractTest() {
        super(Simulation.of(Simulation.Family.MLX5).reorder().settings(), false);
    }
}
