package dev.gda.ep.round;

import dev.gda.api.Setting;
import dev.gda.api.spi.SettingSource;
import java.util.List;

/** The settings of this module. */
public final class EpSettings implements SettingSource {
    /** The threads of a block: fewer suit a GPU with few registers, or a stand-in for one. */
    public static final Setting<Integer> THREADS = Setting.integer("ep.threads", 512, 64, 1024);

    /** A link takes n times this many bytes in the square root of n requests. All ranks need the same. */
    public static final Setting<Long> CHUNK = Setting.size("ep.chunk", 1536L << 10);

    /** For the service loader. */
    public EpSettings() {}

    @Override
    public List<Setting<?>> settings() {
        return List.of(THREADS, CHUNK);
    }
}
