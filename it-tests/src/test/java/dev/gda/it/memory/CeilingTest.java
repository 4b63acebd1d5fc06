package dev.gda.it.memory;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Region;
import dev.gda.api.Settings;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Mapping;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.job.Rendezvous;
import dev.gda.shmem.Context;
import dev.gda.shmem.Shmem;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Resources;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Mappings grow with the devices, and a process that nears a limit is refused before its JVM dies. */
class CeilingTest {
    @Test
    void devicesOfOneProcessShareTheirImports() {
        int ranks = 24;
        Transport.SHM.open().close();
        Resources before = Resources.settled();
        List<Device> devices = Stream.generate(Transport.SHM::open).limit(ranks).toList();
        List<Region> regions =
                devices.stream().map(device -> device.allocate(4096)).toList();
        for (Device device : devices) {
            for (Region region : regions) {
                MemorySegment mapped = device.importRegion(region.descriptor()).mapped();
                mapped.set(JAVA_LONG, 0, mapped.get(JAVA_LONG, 0) + 1);
            }
        }
        Resources during = Resources.now();
        assertThat(regions).allMatch(region -> region.segment().get(JAVA_LONG, 0) == ranks);
        assertThat(during.mappings().size() - before.mappings().size()).isLessThanOrEqualTo(4 * ranks);
        assertThat(during.descriptors().size() - before.descriptors().size()).isLessThanOrEqualTo(6 * ranks);
        devices.forEach(Device::close);
        before.assertRestored();
    }

    @Test
    void threadRanksReachRegisteredWindowsWithoutASocketForEachPair() {
        int ranks = 16;
        Gin.launch(ranks, Transport.SHM.settings(), gin -> {
            GinContext context = gin.createContext();
            Window window = gin.register(Arena.ofAuto().allocate(JAVA_LONG, ranks));
            int descriptors = Resources.now().descriptors().size();
            gin.group().barrier();
            for (int peer = 0; peer < ranks; peer++) {
                context.putValue(peer, window, gin.rank() * 8L, gin.rank(), Long.BYTES);
            }
            context.barrier();
            assertThat(window.segment().toArray(JAVA_LONG))
                    .containsExactly(LongStream.range(0, ranks).toArray());
            assertThat(Resources.now().threads()).doesNotContain("gda-shm-agent");
            assertThat(Resources.now().descriptors().size()).isLessThanOrEqualTo(descriptors + 2 * ranks);
            context.barrier();
        });
    }

    @ParameterizedTest
    @ValueSource(strings = {"vm.max_map_count", "ulimit -n"})
    void theCallThatAsksIsRefusedAndTheJvmGoesOn(String limit) {
        List<String> wrapper =
                List.of("sh", "-c", "ulimit -n " + (limit.startsWith("vm") ? 1024 : 128) + "; exec \"$@\"", "sh");
        try (ChildJvm child =
                ChildJvm.startUnder(wrapper, List.of(), Map.of(), getClass().getName(), limit)) {
            assertThat(child.awaitSuccess()).contains("refused: Cannot", limit, "goes on");
        }
    }

    @ParameterizedTest
    @FullMatrixOnly
    @CsvSource({"gin,shm", "gin,sim-mlx5", "shmem,sim-mlx5"})
    void everyContextAndWindowThatIsGrantedCanBeUsed(String layer, String provider) {
        List<String> limited = List.of("sh", "-c", "ulimit -n 256; exec \"$@\"", "sh");
        try (Rendezvous rendezvous = Rendezvous.open(2, Settings.defaults());
                ChildJvm first = AtTheLimit.start(limited, rendezvous, 0, layer, provider);
                ChildJvm second = AtTheLimit.start(List.of(), rendezvous, 1, layer, provider)) {
            first.awaitSuccess();
            second.awaitSuccess();
        }
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        try (DevicePair pair = new DevicePair(Transport.SHM)) {
            if (arguments[0].startsWith("vm")) {
                useUpMappings(2200);
            }
            List<Region> made = new ArrayList<>();
            try {
                while (true) {
                    made.add(pair.target.allocate(4096));
                }
            } catch (GdaException e) {
                System.out.println("refused: " + e.getMessage());
            }
            Thread user = Thread.ofPlatform().start(() -> {
                DevicePair.Ends last = pair.to(made.getLast());
                pair.run(queue -> last.put(queue, 4096));
                System.out.println("goes on");
            });
            user.join();
        }
    }

    /** A rank that sets up until it is refused, and only then uses what it has. */
    static final class AtTheLimit {
        static ChildJvm start(List<String> wrapper, Rendezvous rendezvous, int rank, String layer, String provider) {
            Map<String, String> variables = new HashMap<>(rendezvous.environment(rank));
            variables.put("GDA_PROVIDER", provider);
            return ChildJvm.startUnder(wrapper, List.of(), variables, AtTheLimit.class.getName(), layer);
        }

        public static void main(String[] arguments) {
            if (arguments[0].equals("gin")) {
                useGin();
            } else {
                useShmem();
            }
        }

        private static void useShmem() {
            Shmem.run(shmem -> {
                MemorySegment word = shmem.malloc(Long.BYTES);
                List<Context> contexts = shmem.myPe() == 0 ? untilRefused(shmem::createContext) : List.of();
                for (Context context : contexts) {
                    context.atomicFetchAddLong(word, 0, 1, 1);
                }
                shmem.barrierAll();
                if (shmem.myPe() == 0) {
                    assertThat(shmem.getLong(word, 0, 1))
                            .isEqualTo(contexts.size())
                            .isGreaterThan(16);
                }
                shmem.barrierAll();
            });
        }

        private static void useGin() {
            Gin.run(gin -> {
                Supplier<Window> register = () -> gin.register(Arena.ofAuto().allocate(JAVA_LONG));
                List<GinContext> contexts = untilRefused(gin::createContext);
                // On shm, only a registered window makes the contexts need connections.
                Window window;
                while ((window = orRefused(register)) == null) {
                    contexts.removeLast().close();
                }
                untilRefused(() -> gin.allocate(1));
                assertThat(contexts).hasSizeGreaterThan(16);
                for (GinContext context : contexts) {
                    context.signal(1 - gin.rank(), window, 0, 1, GinContext.DEFAULT);
                }
                gin.barrier(contexts);
                assertThat(window.segment().get(JAVA_LONG, 0)).isEqualTo(contexts.size());
            });
        }

        private static <T> List<T> untilRefused(Supplier<T> make) {
            return Stream.generate(() -> orRefused(make))
                    .takeWhile(Objects::nonNull)
                    .collect(Collectors.toCollection(ArrayList::new));
        }

        private static <T> T orRefused(Supplier<T> make) {
            try {
                return make.get();
            } catch (GdaException e) {
                assertThat(e).isNotInstanceOf(PeerFailedException.class).hasMessageContaining("ulimit -n");
                return null;
            }
        }
    }

    /** Neighbours with different rights do not merge. */
    private static void useUpMappings(int left) throws IOException {
        long limit = Long.parseLong(
                Files.readAllLines(Path.of("/proc/sys/vm/max_map_count")).getFirst());
        long pages =
                limit - left - Files.readAllLines(Path.of("/proc/self/maps")).size();
        int privateAnonymous = 0x22;
        long start = Libc.callLong("mmap", 0, pages * Mapping.pageSize(), 0, privateAnonymous, -1, 0);
        for (long page = 0; page < pages; page += 2) {
            Libc.call("mprotect", start + page * Mapping.pageSize(), 1, 1);
        }
    }
}
