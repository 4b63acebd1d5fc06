package dev.gda.api.discovery;

import dev.gda.api.Setting;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.SettingSource;
import java.util.List;
import java.util.ServiceLoader;

/** Declares the settings of every provider on the path, so that a provider need offer only the one service. */
public final class ProviderSettings implements SettingSource {
    @Override
    public List<Setting<?>> settings() {
        return Services.settingsOf(ServiceLoader.load(Provider.class, Provider.class.getClassLoader()));
    }
}
