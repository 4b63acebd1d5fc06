package dev.gda.it.contract;

import dev.gda.api.Settings;
import dev.gda.testing.FullMatrixOnly;

/** As on a host that forbids cross-memory attach, where the owner helps with reads too. */
@FullMatrixOnly
class ShmWithoutAttachContractTest extends ShmContractTest {
    @Override
    protected Settings.Builder settings() {
        return super.settings().set("shm.attach", "off");
    }

    @Override
    protected double scale() {
        return 0.1;
    }
}
