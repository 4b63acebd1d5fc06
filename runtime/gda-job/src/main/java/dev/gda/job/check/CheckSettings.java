package dev.gda.job.check;

import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.spi.SettingSource;
import java.time.Duration;
import java.util.List;

/** The settings of the checking mode. */
public final class CheckSettings implements SettingSource {
    /** How long data is held back from a rank that makes no calls, since it may be polling with plain loads. */
    private static final Setting<Duration> HOLD = Setting.duration("check.hold", Duration.ofSeconds(2));

    /** How many operations on its memory a rank remembers. */
    static final Setting<Integer> HISTORY = Setting.integer("check.history", 1 << 16, 16, 1 << 28);

    /** A quiet may wait for four times the hold, and must not run into the job's timeout by that. */
    static long holdNanos(Settings settings) {
        Duration timeout = settings.get(Settings.TIMEOUT);
        long most = (timeout.isZero() ? Long.MAX_VALUE : Waiter.nanos(timeout)) / 8;
        return Math.min(Waiter.nanos(settings.get(HOLD)), most);
    }

    @Override
    public List<Setting<?>> settings() {
        return List.of(HOLD, HISTORY);
    }
}
