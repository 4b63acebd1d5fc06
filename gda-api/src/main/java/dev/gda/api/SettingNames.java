package dev.gda.api;

import dev.gda.api.discovery.Services;
import dev.gda.api.spi.SettingSource;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * The names of the settings that the modules on the path declare, so that a misspelt one does not go unnoticed. The
 * modules are asked only once a name turns up that is not one of the core's. Thread-safe.
 */
final class SettingNames {
    /** Below this length, two typos turn one real name into another. */
    private static final int LONG_NAME = 6;

    private final Set<String> core = new TreeSet<>();
    private @Nullable Set<String> all;

    SettingNames(List<Setting<?>> core) {
        core.forEach(setting -> this.core.add(setting.name()));
    }

    /** Refuses an unknown name, unless it starts with the word of a module that may just be absent, and a dot. */
    void require(String name) {
        if (isDeclared(name)) {
            return;
        }
        String group = name.substring(0, name.indexOf('.') + 1);
        if (group.equals("gda.") || isNear(name) || all().stream().anyMatch(known -> known.startsWith(group))) {
            throw new IllegalArgumentException("There is no setting '" + name + "' in the modules on the path. The"
                    + " nearest is '" + nearest(name) + "', and docs/settings.md lists them all. Those of another"
                    + " provider are named like 'mynic.depth'. In a shaded jar, merge the files in META-INF/services.");
        }
    }

    /** Returns a warning for each variable or property that is nearly, but not quite, a setting. */
    List<String> nearMisses(Collection<String> variables, Collection<String> properties) {
        List<String> warnings = new ArrayList<>();
        for (String variable : variables) {
            if (variable.startsWith("GDA_") && !isDeclared(plain(variable)) && isNear(variable)) {
                warnings.add(variable + " is not used. Did you mean " + Setting.variableOf(nearest(variable)) + "?");
            }
        }
        for (String property : properties) {
            if (property.startsWith("gda.") && !isDeclared(property.substring(4)) && isNear(property)) {
                warnings.add("-D" + property + " is not used. Did you mean -Dgda." + nearest(property) + "?");
            }
        }
        return warnings;
    }

    private boolean isDeclared(String name) {
        return core.contains(name) || all().contains(name);
    }

    private synchronized Set<String> all() {
        if (all == null) {
            Set<String> names = new TreeSet<>(core);
            ServiceLoader<SettingSource> loader =
                    ServiceLoader.load(SettingSource.class, SettingSource.class.getClassLoader());
            for (Setting<?> setting : Services.settingsOf(loader)) {
                names.add(setting.name());
            }
            all = names;
        }
        return all;
    }

    private boolean isNear(String name) {
        String typed = plain(name);
        for (String known : all()) {
            int most = known.length() < LONG_NAME ? 1 : 2;
            if (Math.abs(typed.length() - known.length()) <= most && typos(typed, known) <= most) {
                return true;
            }
        }
        return false;
    }

    private String nearest(String name) {
        String group = plain(name).substring(0, plain(name).indexOf('.') + 1);
        return all().stream()
                .min(Comparator.comparing((String known) -> !isNear(name) && !known.startsWith(group))
                        .thenComparingInt(known -> typos(plain(name), known)))
                .orElseThrow();
    }

    private static String plain(String name) {
        String dotted = name.toLowerCase(Locale.ROOT).replace('_', '.');
        return dotted.startsWith("gda.") ? dotted.substring(4) : dotted;
    }

    /** Counts the characters to add, drop or change, and the neighbours to swap. */
    private static int typos(String typed, String meant) {
        int[][] cost = new int[typed.length() + 1][meant.length() + 1];
        for (int i = 0; i <= typed.length(); i++) {
            for (int j = 0; j <= meant.length(); j++) {
                if (i == 0 || j == 0) {
                    cost[i][j] = i + j;
                    continue;
                }
                int best = cost[i - 1][j - 1] + (typed.charAt(i - 1) == meant.charAt(j - 1) ? 0 : 1);
                if (i > 1
                        && j > 1
                        && typed.charAt(i - 1) == meant.charAt(j - 2)
                        && typed.charAt(i - 2) == meant.charAt(j - 1)) {
                    best = Math.min(best, cost[i - 2][j - 2] + 1);
                }
                cost[i][j] = Math.min(best, Math.min(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
        }
        return cost[typed.length()][meant.length()];
    }
}
