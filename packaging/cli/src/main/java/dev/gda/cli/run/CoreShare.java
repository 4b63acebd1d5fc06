package dev.gda.cli.run;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * The JVM flags for a rank that has only its share of the host's cores. Left alone, each JVM starts compilers and collectors
 * for all of them. Flags that the user gives come later, and so win.
 */
public final class CoreShare {
    private static final int MOST_COMPILERS = 12;

    private final int ranks;
    private final int cores;

    public CoreShare(int ranks) {
        this(ranks, Runtime.getRuntime().availableProcessors());
    }

    CoreShare(int ranks, int hostCores) {
        this.ranks = ranks;
        this.cores = hostCores / ranks;
    }

    /** Returns the flags that size the JVM's own threads. */
    public List<String> threadFlags(List<String> userFlags) {
        List<String> flags = new ArrayList<>();
        if (ranks > 1) {
            flags.add("-XX:CICompilerCount=" + Math.clamp(cores, 2, MOST_COMPILERS));
            if (!mayChooseCollector(userFlags)) {
                flags.add(cores <= 2 ? "-XX:+UseSerialGC" : "-XX:ParallelGCThreads=" + cores);
            }
        }
        return flags;
    }

    /**
     * Returns the flags that put the optimising compiler off. With no core to spare, all ranks wait while one compiles, so a
     * method must earn it. Much higher ones would hold back the program's own loops.
     */
    public List<String> thresholdFlags() {
        return ranks == 1 || cores > 1
                ? List.of()
                : List.of(
                        "-XX:Tier4InvocationThreshold=15000",
                        "-XX:Tier4MinInvocationThreshold=2500",
                        "-XX:Tier4CompileThreshold=30000");
    }

    /** A JVM refuses to start with two collectors. */
    private static boolean mayChooseCollector(List<String> userFlags) {
        Stream<String> variables = Stream.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
                .map(name -> System.getenv().getOrDefault(name, ""));
        return Stream.concat(userFlags.stream(), variables)
                .anyMatch(flag -> flag.contains("GC") || flag.contains("@") || flag.contains("OptionsFile"));
    }
}
