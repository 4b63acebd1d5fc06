package dev.gda.gpu.driver;

import dev.gda.api.Setting;
import dev.gda.api.spi.SettingSource;
import dev.gda.proxy.layout.RingLayout;
import java.util.List;

/** The settings of this module. */
public final class GpuSettings implements SettingSource {
    /** Who writes a NIC's send queue. */
    public enum Posting {
        PROXY,
        DIRECT
    }

    public static final Setting<Posting> POSTING = Setting.choice("gpu.posting", Posting.PROXY);

    /** Where the rings lie that kernels write themselves. */
    public enum RingPlace {
        HOST,
        GPU
    }

    public static final Setting<RingPlace> RINGS = Setting.choice("gpu.direct.rings", RingPlace.HOST);

    /** How many commands a ring holds. It is rounded up to a power of two. */
    public static final Setting<Integer> RING = Setting.integer("gpu.ring", 4096, 2, RingLayout.MAX_SLOTS);

    /** The blocks of the copy kernel: by default a quarter of the multiprocessors, and 0 for the driver's copies. */
    static final Setting<Integer> COPY_BLOCKS = Setting.integer("gpu.copy.blocks", -1, 0, 1024);

    /** Flushes a NIC's writes even where the GPU says that they need none. */
    public static final Setting<Boolean> FLUSH = Setting.flag("gpu.flush", false);

    /** The driver's library, in place of the usual names. */
    static final Setting<String> DRIVER = Setting.text("gpu.driver", "");

    /** The compiler's library, in place of the usual names. */
    static final Setting<String> COMPILER = Setting.text("gpu.compiler", "");

    /** For the service loader. */
    public GpuSettings() {}

    @Override
    public List<Setting<?>> settings() {
        return List.of(POSTING, RINGS, RING, FLUSH, COPY_BLOCKS, DRIVER, COMPILER);
    }
}
