package dev.gda.it.proxy;

import dev.gda.api.Settings;
import dev.gda.testing.FullMatrixOnly;

@FullMatrixOnly
class ProxiedUcxContractTest extends ProxiedContract {
    ProxiedUcxContractTest() {
        super(Settings.builder().provider("ucx").set("devices", "lo").build(), false);
    }
}
