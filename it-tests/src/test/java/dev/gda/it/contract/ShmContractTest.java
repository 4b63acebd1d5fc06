package dev.gda.it.contract;

import dev.gda.api.Settings;
import dev.gda.tck.ProviderContract;

class ShmContractTest extends ProviderContract {
    @Override
    protected Settings.Builder settings() {
        return Settings.builder().provider("shm");
    }

    @Override
    protected boolean registersLazily() {
        return true;
    }
}
