package dev.gda.api.base;

import dev.gda.api.Setting;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.LoggerFactory;

/** The names of the library's own settings, in every module, so that a misspelt one does not go unnoticed. */
public final class SettingNames {
    private static final Set<String> OWN = Set.of("""
            atomics bind cache deadlock devices grace heap host liveness log port provider proxy proxy.spin rails rank
            rendezvous rendezvous.open secret.file size stall startup timeout
            bnxt.library ep.threads gpu.compiler gpu.driver gpu.posting gpu.ring ionic.collapsed ionic.library
            ionic.version mlx5.library pmix.library rdma.ack.timeout rdma.gid.index rdma.library rdma.pkey.index
            rdma.service.level rdma.traffic.class server.peers shm.attach shm.split ucx.library ucx.transports
            verbs.inline
            sim.atomics sim.broken sim.collapsed sim.delay sim.fault sim.fault.after sim.fault.odds sim.firmware
            sim.inline sim.isolated sim.message sim.nics sim.patience sim.reorder sim.seed sim.start
            """.strip().split("[ \n]", -1));

    private static final int MOST_SLIPS = 2;

    private static final AtomicBoolean WARNED = new AtomicBoolean();

    private SettingNames() {}

    /** Logs the {@link #nearMisses} of this process, once. */
    public static void warnOfNearMisses() {
        if (!WARNED.getAndSet(true)) {
            for (String warning :
                    nearMisses(System.getenv().keySet(), System.getProperties().stringPropertyNames())) {
                LoggerFactory.getLogger(Setting.class).warn(warning);
            }
        }
    }

    /** Lets through the library's names, and those that start with a word of another provider's own. */
    public static void require(String name) {
        if (OWN.contains(name) || isForeign(name)) {
            return;
        }
        throw new IllegalArgumentException("There is no setting '" + name + "'. The nearest is '" + nearest(name)
                + "', and docs/settings.md lists them all. Those of another provider are named like 'mynic.depth'.");
    }

    /** Returns a warning for each variable or property that is nearly, but not quite, one of the library's. */
    public static List<String> nearMisses(Collection<String> variables, Collection<String> properties) {
        List<String> warnings = new ArrayList<>();
        for (String variable : variables) {
            if (variable.startsWith("GDA_") && !OWN.contains(plain(variable)) && isNear(variable)) {
                warnings.add(variable + " is not used. Did you mean "
                        + Setting.text(nearest(variable), "").variable() + "?");
            }
        }
        for (String property : properties) {
            if (property.startsWith("gda.") && !OWN.contains(property.substring(4)) && isNear(property)) {
                warnings.add("-D" + property + " is not used. Did you mean -Dgda." + nearest(property) + "?");
            }
        }
        return warnings;
    }

    private static boolean isForeign(String name) {
        String group = name.substring(0, name.indexOf('.') + 1);
        return !group.isEmpty() && !group.equals("gda.") && OWN.stream().noneMatch(own -> own.startsWith(group));
    }

    private static boolean isNear(String name) {
        return slips(plain(name), nearest(name)) <= MOST_SLIPS;
    }

    private static String nearest(String name) {
        return OWN.stream()
                .sorted()
                .min(Comparator.comparingInt(own -> slips(plain(name), own)))
                .orElseThrow();
    }

    private static String plain(String name) {
        String dotted = name.toLowerCase(Locale.ROOT).replace('_', '.');
        return dotted.startsWith("gda.") ? dotted.substring(4) : dotted;
    }

    /** Counts the characters to add, drop or change. */
    private static int slips(String typed, String meant) {
        int[] row = new int[meant.length() + 1];
        for (int j = 0; j < row.length; j++) {
            row[j] = j;
        }
        for (int i = 0; i < typed.length(); i++) {
            int diagonal = row[0]++;
            for (int j = 1; j < row.length; j++) {
                int changed = diagonal + (typed.charAt(i) == meant.charAt(j - 1) ? 0 : 1);
                diagonal = row[j];
                row[j] = Math.min(changed, Math.min(row[j], row[j - 1]) + 1);
            }
        }
        return row[meant.length()];
    }
}
