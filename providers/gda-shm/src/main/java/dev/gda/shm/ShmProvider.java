package dev.gda.shm;

import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.api.os.Libc;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import java.util.List;

/** Shared memory. It needs nothing installed. */
public final class ShmProvider implements Provider {
    static final String NAME = "shm";
    static final String DEVICE = "memory";

    /** For {@link java.util.ServiceLoader}. */
    public ShmProvider() {}

    @Override
    public String name() {
        return NAME;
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
    public List<String> devices(Settings settings) {
        Libc.requireAccess();
        return List.of(DEVICE);
    }

    @Override
    public Device open(String device, Settings settings) {
        if (!devices(settings).contains(device)) {
            throw new ProviderUnavailableException("shm has no device '" + device + "'.", "Use '" + DEVICE + "'.");
        }
        return new ShmDevice(settings);
    }
}
