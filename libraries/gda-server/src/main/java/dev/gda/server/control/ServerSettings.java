package dev.gda.server.control;

import dev.gda.api.Setting;
import dev.gda.api.spi.SettingSource;
import java.util.List;

/** The settings of nodes. */
public final class ServerSettings implements SettingSource {
    public static final Setting<Integer> PEERS = Setting.integer("server.peers", 1024, 1, Integer.MAX_VALUE);

    @Override
    public List<Setting<?>> settings() {
        return List.of(PEERS);
    }
}
