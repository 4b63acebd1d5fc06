package dev.gda.it.contract;

class Mlx5HardwareContractTest extends HardwareContract {
    Mlx5HardwareContractTest() {
        super("mlx5");
    }
}
