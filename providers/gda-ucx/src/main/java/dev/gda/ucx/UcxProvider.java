package dev.gda.ucx;

import dev.gda.api.Device;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.time.Duration;
import java.util.List;

/** Reaches hosts that have no RDMA NIC, through the UCX library that is installed. */
public final class UcxProvider implements Provider {
    static final String NAME = "ucx";

    private static final Setting<String> LIBRARY = Setting.text("ucx.library", Library.SONAME);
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
        Library.load(settings.get(LIBRARY));
        return List.of(Configuration.ANY_DEVICE);
    }

    @Override
    public Device open(String device, Settings settings) {
        Duration liveness = settings.get(Settings.LIVENESS);
        Library library = Library.load(settings.get(LIBRARY));
        String transports = settings.get(TRANSPORTS);
        if (!device.equals(Configuration.ANY_DEVICE) && transports.equals(TRANSPORTS.defaultValue())) {
            requireInterface(device);
        }
        Switchboard board = new Switchboard(library, device, transports);
        Engine engine = new Engine(board, device, liveness);
        try {
            UcxDevice opened = new UcxDevice(device, settings, engine);
            engine.start();
            return opened;
        } catch (RuntimeException | OutOfMemoryError e) {
            board.close();
            throw e;
        }
    }

    private static void requireInterface(String name) {
        try {
            NetworkInterface named = NetworkInterface.getByName(name);
            if (named == null || !named.isUp()) {
                List<String> known = NetworkInterface.networkInterfaces()
                        .map(NetworkInterface::getName)
                        .toList();
                throw new ProviderUnavailableException(
                        "The network interface " + name
                                + (named == null ? " is missing or has no address." : " is down."),
                        "Bring it up, or set GDA_DEVICES to one of " + known + ".");
            }
        } catch (SocketException e) {
            throw new ProviderUnavailableException(
                    "Cannot find the network interface " + name + ": " + e.getMessage() + ".",
                    "Bring an interface up, and give it an address.",
                    e);
        }
    }
}
