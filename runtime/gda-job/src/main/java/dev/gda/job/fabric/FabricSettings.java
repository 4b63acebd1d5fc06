package dev.gda.job.fabric;

import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.spi.SettingSource;
import java.util.List;

/** Declares the settings that choose routes. */
public final class FabricSettings implements SettingSource {
    /** Returns whether the user has chosen each rank's NIC. */
    public static boolean railsAreGiven(Settings settings) {
        return !settings.get(Topology.RAILS).isEmpty();
    }

    @Override
    public List<Setting<?>> settings() {
        return List.of(Topology.ATOMICS, Topology.RAILS);
    }
}
