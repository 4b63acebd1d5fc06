package dev.gda.server.control;

import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.os.HostLimits;
import dev.gda.api.spi.SettingSource;
import java.util.List;

/** The settings of nodes. */
public final class ServerSettings implements SettingSource {
    public static final Setting<Integer> PEERS = Setting.integer("server.peers", 1024, 1, Integer.MAX_VALUE);
    public static final Setting<Long> POOL = Setting.size("server.pool", 64L << 30);

    /** Zero stands for a share of {@code ulimit -n}. */
    private static final Setting<Integer> FILES = Setting.integer("server.files", 0, 0, 1 << 29);

    /** Each open file is a mapping too, and Linux allows 65,530 of those by default. */
    private static final int MOST_FILES = 8192;

    /** Returns how many files a node keeps open. It may hold twice as many for a moment, and imports half as many. */
    public static int openFiles(Settings settings) {
        int given = settings.get(FILES);
        return given > 0 ? given : Math.clamp(HostLimits.mostDescriptors() / 4, 1, MOST_FILES);
    }

    @Override
    public List<Setting<?>> settings() {
        return List.of(PEERS, POOL, FILES);
    }
}
