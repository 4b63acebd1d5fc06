package dev.gda.it.contract;

class BnxtHardwareContractTest extends HardwareContract {
    BnxtHardwareContractTest() {
        super("bnxt");
    }
}
