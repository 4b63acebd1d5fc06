package dev.gda.it.proxy;

import dev.gda.api.Settings;

class EmulatedShmContractTest extends ProxiedContract {
    EmulatedShmContractTest() {
        super(Settings.builder().provider("shm").build(), true);
    }
}
