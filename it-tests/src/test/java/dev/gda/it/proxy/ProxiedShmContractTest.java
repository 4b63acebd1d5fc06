package dev.gda.it.proxy;

import dev.gda.api.Settings;
import dev.gda.testing.FullMatrixOnly;

@FullMatrixOnly
class ProxiedShmContractTest extends ProxiedContract {
    ProxiedShmContractTest() {
        super(Settings.builder().provider("shm").build(), false);
    }

    @Override
    protected boolean sampleOnly() {
        return false;
    }
}
