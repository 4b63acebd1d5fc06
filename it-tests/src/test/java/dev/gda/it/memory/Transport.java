package dev.gda.it.memory;

import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.mux.Providers;
import dev.gda.proxy.ProxyDevice;
import dev.gda.testing.Eventually;
import dev.gda.testing.Matrix;
import dev.gda.testing.Ucx;
import java.util.List;

/** Each way in which a request reaches memory. */
enum Transport {
    SHM("shm"),
    SHM_WITHOUT_ATTACH("shm"),
    UCX("ucx"),
    SIM_MLX5("sim-mlx5"),
    SIM_BNXT("sim-bnxt"),
    SIM_IONIC("sim-ionic"),
    PROXY_OVER_SHM("shm"),
    PROXY_OVER_UCX("ucx"),
    PROXY_OVER_SIM("sim-mlx5");

    static final String EACH = "dev.gda.it.memory.Transport#each";

    private final String provider;

    Transport(String provider) {
        this.provider = provider;
    }

    static List<Transport> each() {
        return Matrix.pick(List.of(SHM, UCX, SIM_MLX5), List.of(values()));
    }

    Settings settings() {
        Settings.Builder settings = Settings.builder().provider(provider).timeout(Eventually.PATIENCE);
        if (provider.equals("ucx")) {
            Ucx.require();
            settings.set("devices", "lo");
        }
        return settings.set("shm.attach", String.valueOf(this != SHM_WITHOUT_ATTACH))
                .set("proxy", String.valueOf(isProxied()))
                .build();
    }

    /** The proxy emulates atomics, so that its own thread touches the memory too. */
    Device open() {
        Settings settings = settings();
        Device device = Providers.load().open(settings);
        return isProxied() ? ProxyDevice.wrapIfNeeded(device, settings, true) : device;
    }

    private boolean isProxied() {
        return name().startsWith("PROXY");
    }
}
