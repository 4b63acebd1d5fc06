package dev.gda.cli.run;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The JVM flags for a rank that has only its share of the host's cores. Left alone, each JVM starts compilers and collectors
 * for all of them. Flags that the user gives win.
 */
public final class CoreShare {
    private static final int MOST_COMPILERS = 12;

    private final int ranks;
    private final int cores;

    /** The flags in the variables that every JVM reads. Unlike {@code -J}, they come before these. */
    private final String inherited;

    public CoreShare(int ranks) {
        this(ranks, Runtime.getRuntime().availableProcessors(), System.getenv());
    }

    CoreShare(int ranks, int hostCores, Map<String, String> variables) {
        this.ranks = ranks;
        this.cores = hostCores / ranks;
        this.inherited = Stream.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
                .map(name -> variables.getOrDefault(name, ""))
                .collect(Collectors.joining(" "));
    }

    /** Returns the flags that size the JVM's own threads. */
    public List<String> threadFlags(List<String> userFlags) {
        List<String> flags = new ArrayList<>();
        if (ranks > 1) {
            flags.add("-XX:CICompilerCount=" + Math.clamp(cores, 2, MOST_COMPILERS));
            // While its few compilers are behind, a JVM would stop profiling.
            // What it then optimises inlines nothing, for good.
            flags.add("-XX:Tier3DelayOn=10000");
            if (!mayChooseCollector(userFlags)) {
                flags.add(cores <= 2 ? "-XX:+UseSerialGC" : "-XX:ParallelGCThreads=" + cores);
            }
        }
        return unlessInherited(flags);
    }

    /**
     * Returns the flags that put the optimising compiler off. With no core to spare, all ranks wait while one compiles, so a
     * method must earn it. Much higher ones would hold back the program's own loops.
     */
    public List<String> thresholdFlags() {
        return ranks == 1 || cores > 1
                ? List.of()
                : unlessInherited(List.of(
                        "-XX:Tier4InvocationThreshold=15000",
                        "-XX:Tier4MinInvocationThreshold=2500",
                        "-XX:Tier4CompileThreshold=30000"));
    }

    private List<String> unlessInherited(List<String> flags) {
        return flags.stream()
                .filter(flag -> !inherited.contains(flag.split("=", -1)[0]))
                .toList();
    }

    /** A JVM refuses to start with two collectors. */
    private boolean mayChooseCollector(List<String> userFlags) {
        String all = inherited + userFlags;
        return Stream.of("GC", "AggressiveHeap", "@", "OptionsFile").anyMatch(all::contains);
    }
}
