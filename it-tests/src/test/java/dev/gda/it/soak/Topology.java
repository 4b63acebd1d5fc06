package dev.gda.it.soak;

import dev.gda.job.JobCounters;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;

/** How the ranks of a trial reach each other: a provider's name, {@code mixed-} and one, or {@code rails}. */
record Topology(String network, boolean proxied, boolean checked) {
    /** Those that need no hardware. */
    static final List<String> EVERYWHERE =
            List.of("shm", "ucx", "sim-mlx5", "sim-bnxt", "sim-ionic", "mixed-ucx", "mixed-sim-mlx5", "rails");

    private static final String MIXED = "mixed-";
    private static final String PROXIED = "+proxy";
    private static final String CHECKED = "+check";

    Topology(String network, boolean proxied) {
        this(network, proxied, false);
    }

    static Topology parse(String name) {
        return new Topology(
                name.replace(PROXIED, "").replace(CHECKED, ""), name.contains(PROXIED), name.contains(CHECKED));
    }

    static List<Topology> withAndWithoutProxy(List<String> networks) {
        List<Topology> all = new ArrayList<>();
        for (String network : networks) {
            all.add(new Topology(network, false));
            all.add(new Topology(network, true));
        }
        return all;
    }

    /** Tells whether registering memory takes its pages. */
    boolean pins() {
        return !EVERYWHERE.contains(network);
    }

    boolean spansHosts() {
        return network.startsWith(MIXED) || network.equals("rails");
    }

    /** Returns the {@code GDA_*} variables of one rank. The seed varies what the user may vary. */
    Map<String, String> variables(int rank, long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        Map<String, String> variables = new HashMap<>();
        variables.put("GDA_PROXY", Boolean.toString(proxied));
        if (checked) {
            variables.put("GDA_CHECK", "on");
        }
        variables.put("GDA_ATOMICS", random.nextInt(5) == 0 ? "emulated" : "auto");
        variables.put("GDA_STARTUP", 120 * Plan.SLOWNESS + "s");
        variables.put("GDA_LIVENESS", 30 * Plan.SLOWNESS + "s");
        variables.put("GDA_SIM_SEED", Long.toString(seed));
        variables.put("GDA_SIM_REORDER", Boolean.toString(random.nextBoolean()));
        variables.put("GDA_PROVIDER", network.replace(MIXED, "shm,"));
        if (network.equals("rails")) {
            variables.putAll(Map.of("GDA_PROVIDER", "shm,sim-bnxt", "GDA_SIM_NICS", "2", "GDA_SIM_ISOLATED", "on"));
            variables.put("GDA_SIM_ATOMICS", "local");
        }
        if (network.endsWith("ucx")) {
            variables.put("GDA_DEVICES", "lo");
        }
        if (spansHosts()) {
            variables.put("GDA_HOST", "host" + rank % 2);
        }
        return variables;
    }

    /** Fails if a rank's traffic went another way, as it would if a system property overrode the variables. */
    void checkThatItCarried(JobCounters traffic) {
        if (proxied && traffic.proxies().stream().allMatch(proxy -> proxy.commands() == 0)) {
            throw new AssertionError("Nothing went through the proxy on " + this);
        }
        if (!network.equals("shm")
                && traffic.queuePairs().stream().allMatch(to -> to.counters().requests() == 0)) {
            throw new AssertionError("Nothing went through a queue pair on " + this);
        }
    }

    @Override
    public String toString() {
        return network + (proxied ? PROXIED : "") + (checked ? CHECKED : "");
    }
}
