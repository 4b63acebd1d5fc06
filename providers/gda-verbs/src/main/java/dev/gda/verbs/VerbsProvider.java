package dev.gda.verbs;

import dev.gda.api.Device;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.spi.NicPort;
import dev.gda.api.spi.Provider;
import dev.gda.rdmacore.RdmaPorts;
import dev.gda.rdmacore.RdmaSettings;
import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.List;

/** Any InfiniBand or RoCE NIC, through {@code ibv_post_send} and {@code ibv_poll_cq}. */
public final class VerbsProvider implements Provider {
    /** For the service loader. */
    public VerbsProvider() {}

    @Override
    public String name() {
        return VerbsDevice.NAME;
    }

    @Override
    public int priority() {
        return 60;
    }

    @Override
    public boolean crossesHosts() {
        return true;
    }

    @Override
    public List<Setting<?>> settings() {
        List<Setting<?>> all = new ArrayList<>(RdmaSettings.ALL);
        all.add(VerbsDevice.INLINE);
        return all;
    }

    @Override
    public List<String> devices(Settings settings) {
        try (RdmaPorts ports = new RdmaPorts(MethodHandles.lookup(), settings)) {
            return ports.best();
        }
    }

    @Override
    public List<NicPort> ports(Settings settings) {
        return RdmaPorts.describe(MethodHandles.lookup(), settings, _ -> {});
    }

    @Override
    public Device open(String device, Settings settings) {
        return VerbsDevice.open(device, settings);
    }
}
