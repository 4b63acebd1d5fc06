package dev.gda.job.fabric;

import dev.gda.api.Setting;
import dev.gda.api.spi.SettingSource;
import java.util.List;

/** Declares the settings that choose routes. */
public final class FabricSettings implements SettingSource {
    @Override
    public List<Setting<?>> settings() {
        return List.of(Topology.ATOMICS, Topology.RAILS);
    }
}
