package dev.gda.job.check;

import dev.gda.api.Setting;
import dev.gda.api.spi.SettingSource;
import java.time.Duration;
import java.util.List;

/** The settings of the checking mode. */
public final class CheckSettings implements SettingSource {
    /** How long data is held back from a rank that makes no calls, since it may be polling with plain loads. */
    static final Setting<Duration> HOLD = Setting.duration("check.hold", Duration.ofSeconds(2));

    /** How many operations on its memory a rank remembers. */
    static final Setting<Integer> HISTORY = Setting.integer("check.history", 1 << 16, 16, 1 << 28);

    @Override
    public List<Setting<?>> settings() {
        return List.of(HOLD, HISTORY);
    }
}
