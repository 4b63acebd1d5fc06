package dev.gda.cli.perf.timing;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.os.Libc;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Keeps the calling thread on one core until closed, as {@code mpirun --bind-to core} does for the C peers. */
public final class CoreBinding implements AutoCloseable {
    private static final int MASK_WORDS = 128;

    private final BitSet before;

    private CoreBinding(BitSet before) {
        this.before = before;
    }

    /** Gives each rank a core of its own, or else a hardware thread. With fewer of those than ranks, binds nothing. */
    public static CoreBinding bind(int rank, int ranks) {
        BitSet allowed = allowed();
        List<Integer> processors = coresFirst(allowed);
        if (ranks <= processors.size()) {
            BitSet one = new BitSet();
            one.set(processors.get(rank));
            affinity("sched_setaffinity", one);
        }
        return new CoreBinding(allowed);
    }

    public static BitSet allowed() {
        return affinity("sched_getaffinity", new BitSet());
    }

    @Override
    public void close() {
        affinity("sched_setaffinity", before);
    }

    private static List<Integer> coresFirst(BitSet allowed) {
        Set<String> cores = new HashSet<>();
        List<Integer> first = new ArrayList<>();
        List<Integer> siblings = new ArrayList<>();
        allowed.stream().forEach(processor -> (cores.add(coreOf(processor)) ? first : siblings).add(processor));
        first.addAll(siblings);
        return first;
    }

    private static String coreOf(int processor) {
        try {
            return Files.readString(
                    Path.of("/sys/devices/system/cpu/cpu" + processor + "/topology/thread_siblings_list"));
        } catch (IOException unknown) {
            return "cpu" + processor;
        }
    }

    private static BitSet affinity(String function, BitSet processors) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment mask = arena.allocateFrom(JAVA_LONG, Arrays.copyOf(processors.toLongArray(), MASK_WORDS));
            int result = Libc.call(function, 0, mask.byteSize(), mask.address());
            if (result < 0) {
                throw new IllegalStateException(function + " failed: " + Libc.describe(result));
            }
            return BitSet.valueOf(mask.toArray(JAVA_LONG));
        }
    }
}
