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

    /** Inlined, these would be compiled again in each algorithm and in each loop of a program, which doubles the JIT's work. */
    static final List<String> COMPILED_ONCE = List.of(
            "dev.gda.api.concurrent.Waiter::pause",
            "dev.gda.api.os.Memmove::copyMany",
            "dev.gda.shmem.collective.Collectives::*",
            "dev.gda.shmem.collective.StepBuffer::*",
            "dev.gda.shmem.core.WordWaits::until",
            "dev.gda.shmem.reduce.ArrayReducer::combine",
            "dev.gda.shmem.reduce.TieredReducer::combine",
            "dev.gda.shmem.reduce.WordReducer::combine");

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

    public List<String> flags(List<String> userFlags) {
        return Stream.concat(threadFlags(userFlags).stream(), compilerFlags().stream())
                .toList();
    }

    /** Returns only the flags that size the JVM's own threads. */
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
     * Without a core for each of its two compilers, a rank stands still while they work, and all others wait for it. These flags
     * have the ranks compile less, and at the same time.
     */
    List<String> compilerFlags() {
        if (ranks == 1 || cores > 2) {
            return List.of();
        }
        List<String> flags = new ArrayList<>(unlessInherited(List.of(
                // A method must earn its optimising. Much higher thresholds would hold back the program's own loops.
                "-XX:Tier4InvocationThreshold=15000",
                "-XX:Tier4CompileThreshold=30000",
                // Thresholds otherwise rise with each JVM's own backlog, so that ranks would compile one after another.
                "-XX:Tier4LoadFeedback=1000")));
        // These add to the user's own.
        flags.add("-XX:CompileCommand=quiet");
        COMPILED_ONCE.forEach(methods -> flags.add("-XX:CompileCommand=dontinline," + methods));
        return flags;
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
