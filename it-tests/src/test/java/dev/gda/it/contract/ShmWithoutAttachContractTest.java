package dev.gda.it.contract;

import dev.gda.api.Settings;
import dev.gda.testing.Matrix;

/** As on a host that forbids cross-memory attach, where the owner helps with reads too. */
class ShmWithoutAttachContractTest extends ShmContractTest {
    @Override
    protected Settings.Builder settings() {
        return super.settings().set("shm.attach", "off");
    }

    @Override
    protected double scale() {
        return 0.1;
    }

    @Override
    protected boolean sampleOnly() {
        return !Matrix.FULL || super.sampleOnly();
    }
}
