package dev.gda.shm;

import dev.gda.api.Device;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.os.Libc;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import java.util.List;

/** Shared memory. It needs nothing installed. */
public final class ShmProvider implements Provider {
    /** For {@link java.util.ServiceLoader}. */
    public ShmProvider() {}

    @Override
    public String name() {
        return ShmDevice.PROVIDER;
    }

    @Override
    public int priority() {
        return 100;
    }

    @Override
    public boolean crossesHosts() {
        return false;
    }

    @Override
    public List<Setting<?>> settings() {
        return List.of(ShmDevice.ATTACH, ShmDevice.SPLIT);
    }

    @Override
    public List<String> devices(Settings settings) {
        Libc.requireAccess();
        return List.of(ShmDevice.NAME);
    }

    @Override
    public Device open(String device, Settings settings) {
        if (!devices(settings).contains(device)) {
            throw new ProviderUnavailableException(
                    "shm has no device '" + device + "'.", "Use '" + ShmDevice.NAME + "'.");
        }
        return new ShmDevice(settings);
    }
}
