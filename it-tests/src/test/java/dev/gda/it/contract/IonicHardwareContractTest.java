package dev.gda.it.contract;

class IonicHardwareContractTest extends HardwareContract {
    IonicHardwareContractTest() {
        super("ionic");
    }
}
