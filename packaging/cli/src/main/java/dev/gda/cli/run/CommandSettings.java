package dev.gda.cli.run;

import dev.gda.api.Setting;
import dev.gda.api.spi.SettingSource;
import java.util.List;

/** The settings that only the command reads. */
public final class CommandSettings implements SettingSource {
    public CommandSettings() {}

    @Override
    public List<Setting<?>> settings() {
        return List.of(SourceCache.FOLDER, LocalJob.GRACE, LogLevel.SETTING);
    }
}
