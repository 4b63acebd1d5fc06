package dev.gda.job.control;

import dev.gda.api.Setting;
import dev.gda.api.spi.SettingSource;
import java.time.Duration;
import java.util.List;

/** The settings of the control plane. */
public final class ControlSettings implements SettingSource {
    /** Once a rank is in a close and all the others have been waiting this long, the job counts as deadlocked. */
    static final Setting<Duration> DEADLOCK = Setting.duration("deadlock", Duration.ofSeconds(3));

    /** A wait that lasts this long is reported. */
    static final Setting<Duration> STALL = Setting.duration("stall", Duration.ofSeconds(30));

    @Override
    public List<Setting<?>> settings() {
        return List.of(DEADLOCK, STALL);
    }
}
