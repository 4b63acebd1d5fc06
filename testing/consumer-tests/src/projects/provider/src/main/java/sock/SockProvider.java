package sock;

import dev.gda.api.Device;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.spi.Provider;
import java.util.List;

/** Carries each operation over a Unix socket to a thread of the target, and waits for the answer. */
public final class SockProvider implements Provider {
    /** The most data bytes in one packet. */
    private static final Setting<Integer> PACKET = Setting.integer("sock.packet", 65536, 64, 65536);

    @Override
    public String name() {
        return Packet.PROVIDER;
    }

    @Override
    public int priority() {
        return ONLY_BY_NAME;
    }

    @Override
    public boolean crossesHosts() {
        return false;
    }

    @Override
    public List<Setting<?>> settings() {
        return List.of(PACKET);
    }

    @Override
    public List<String> devices(Settings settings) {
        return List.of("sock0");
    }

    @Override
    public Device open(String device, Settings settings) {
        return new SockDevice(device, settings.get(PACKET), settings.get(Settings.TIMEOUT));
    }
}
