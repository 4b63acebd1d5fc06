package dev.gda.ucx;

import dev.gda.api.Device;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.spi.Provider;
import dev.gda.ucx.progress.PacketRouter;
import dev.gda.ucx.progress.ProgressEngine;
import dev.gda.ucx.ucp.Ucp;
import dev.gda.ucx.ucp.UcpConfig;
import java.time.Duration;
import java.util.List;

/** Reaches hosts that have no RDMA NIC, through the UCX library that is installed. */
public final class UcxProvider implements Provider {
    private static final String NAME = "ucx";

    private static final Setting<String> LIBRARY = Setting.text("ucx.library", Ucp.SONAME);
    private static final Setting<String> TRANSPORTS = Setting.text("ucx.transports", "tcp");

    /** For {@link java.util.ServiceLoader}. */
    public UcxProvider() {}

    @Override
    public String name() {
        return NAME;
    }

    @Override
    public int priority() {
        return 40;
    }

    @Override
    public boolean crossesHosts() {
        return true;
    }

    @Override
    public List<String> devices(Settings settings) {
        Ucp library = Ucp.load(settings.get(LIBRARY));
        return List.of(isTcpOnly(settings) ? Interfaces.choose(library, settings) : UcpConfig.ANY_DEVICE);
    }

    @Override
    public List<Setting<?>> settings() {
        return List.of(LIBRARY, TRANSPORTS);
    }

    @Override
    public Device open(String device, Settings settings) {
        Duration liveness = settings.get(Settings.LIVENESS);
        Ucp library = Ucp.load(settings.get(LIBRARY));
        String transports = settings.get(TRANSPORTS);
        if (!device.equals(UcpConfig.ANY_DEVICE) && isTcpOnly(settings)) {
            Interfaces.require(library, device);
        }
        PacketRouter router = new PacketRouter(library, device, transports);
        ProgressEngine engine = null;
        try {
            engine = new ProgressEngine(router, device, liveness);
            UcxDevice opened = new UcxDevice(NAME, device, settings, engine);
            engine.start();
            return opened;
        } catch (RuntimeException | OutOfMemoryError e) {
            if (engine != null) {
                engine.discard();
            }
            router.close();
            throw e;
        }
    }

    /** Other transports have devices that are no network interfaces. */
    private static boolean isTcpOnly(Settings settings) {
        return settings.get(TRANSPORTS).equals(TRANSPORTS.defaultValue());
    }
}
