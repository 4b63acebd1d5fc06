package dev.gda.it.contract;

import dev.gda.api.Settings;
import dev.gda.tck.ProviderContract;
import dev.gda.testing.Matrix;

class UcxContractTest extends ProviderContract {
    @Override
    protected Settings.Builder settings() {
        return Settings.builder().provider("ucx").set("devices", "lo");
    }

    @Override
    protected double scale() {
        return 0.2;
    }

    @Override
    protected boolean registersLazily() {
        return true;
    }

    @Override
    protected boolean sampleOnly() {
        return !Matrix.FULL || super.sampleOnly();
    }
}
