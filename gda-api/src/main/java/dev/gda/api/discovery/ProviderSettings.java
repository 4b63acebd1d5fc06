package dev.gda.api.discovery;

import dev.gda.api.Setting;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.SettingSource;
import java.util.ArrayList;
import java.util.List;
import java.util.ServiceLoader;

/** Declares the settings of every provider on the path, so that a provider need offer only the one service. */
public final class ProviderSettings implements SettingSource {
    @Override
    public List<Setting<?>> settings() {
        List<Setting<?>> all = new ArrayList<>();
        // One that fails to load is reported when providers are chosen.
        for (Provider provider :
                Services.loadAll(ServiceLoader.load(Provider.class, Provider.class.getClassLoader()), _ -> {})) {
            all.addAll(provider.settings());
        }
        return all;
    }
}
