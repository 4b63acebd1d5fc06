package dev.gda.job.fabric;

import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.spi.SettingSource;
import java.util.ArrayList;
import java.util.List;

/** Declares the settings that choose routes. */
public final class FabricSettings implements SettingSource {
    /** What the setting {@code atomics} asks for. */
    enum Wanted {
        AUTO,
        NATIVE,
        EMULATED
    }

    static final Setting<Wanted> ATOMICS = Setting.choice("atomics", Wanted.AUTO);

    /** The rail for each local index, repeated if there are more ranks. Empty means the nearest to each rank's GPU. */
    static final Setting<List<Integer>> RAILS = Setting.of("rails", List.of(), FabricSettings::parseRails);

    /** Keeps every connection on one rail, without trying whether it could cross to another. */
    static final Setting<Boolean> ISOLATED = Setting.flag("rails.isolated", false);

    private static final Setting<Integer> RAIL = Setting.integer("rails", 0, 0, 255);

    @Override
    public List<Setting<?>> settings() {
        return List.of(ATOMICS, RAILS, ISOLATED);
    }

    /** Returns those that must be the same on all ranks, as words. */
    static String shared(Settings settings) {
        List<String> providers = settings.get(Settings.PROVIDER);
        return "provider " + (providers.isEmpty() ? "auto" : providers) + ", proxy " + settings.get(Settings.PROXY)
                + ", atomics " + settings.get(ATOMICS) + " and " + (settings.get(ISOLATED) ? "isolated " : "")
                + "rails " + settings.get(RAILS);
    }

    private static List<Integer> parseRails(String text) {
        List<Integer> rails = new ArrayList<>();
        for (String rail : text.split(",", -1)) {
            rails.add(RAIL.parse(rail, "a NIC's number in a list such as 0,0,1,1"));
        }
        return List.copyOf(rails);
    }
}
