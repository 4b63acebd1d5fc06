package dev.gda.proxy.consumer;

import dev.gda.api.Setting;
import dev.gda.api.spi.SettingSource;
import java.time.Duration;
import java.util.List;

/** The settings of this module. */
public final class ProxySettings implements SettingSource {
    /** How long an idle proxy thread spins before it starts to yield its core. */
    public static final Setting<Duration> SPIN = Setting.duration(
            "proxy.spin", Duration.ofNanos(Runtime.getRuntime().availableProcessors() >= 8 ? 100_000 : 1_000));

    /** For the service loader. */
    public ProxySettings() {}

    @Override
    public List<Setting<?>> settings() {
        return List.of(SPIN);
    }
}
