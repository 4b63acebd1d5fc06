package dev.gda.it.soak;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.gin.ContextOptions;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.job.Job;
import dev.gda.job.Rendezvous;
import dev.gda.mux.Providers;
import dev.gda.shmem.Compare;
import dev.gda.shmem.DataType;
import dev.gda.shmem.Shmem;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Ucx;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * The figures of docs/limits.md: each works, and one more is refused with the figure. Those of the command, the proxy,
 * servers, GPUs, experts and RDMA are tested with their subjects.
 */
class LimitsTest {
    private static final Settings SHM = Settings.builder().provider("shm").build();

    @Test
    void ranks() {
        Rendezvous.open(65_536, SHM).close();
        refused(() -> Rendezvous.open(65_537, SHM), "65536");
        refused(() -> Job.launch(0, _ -> {}), "from 1");
    }

    @Test
    void theHeapAndItsAlignment() {
        Settings largest = SHM.toBuilder().heap(64L << 40).build();
        Shmem.launch(
                1,
                largest,
                shmem -> assertThat(shmem.getLong(shmem.malloc(8), 0, 0)).isZero());
        refused(() -> Shmem.launch(1, SHM.toBuilder().heap((64L << 40) + 1).build(), _ -> {}), "64 TiB");
        assertThatThrownBy(() -> Shmem.launch(2, largest, _ -> {}), "more than the address space holds")
                .isInstanceOf(GdaException.class)
                .hasMessageContainingAll("GDA_HEAP", "vm.max_map_count");
        Shmem.launch(2, SHM, shmem -> {
            assertThat(shmem.malloc(1, 2 << 20).address() % (2 << 20)).isZero();
            refused(() -> shmem.malloc(1, 4 << 20), "2097152");
        });
    }

    @Test
    void theElementsOfAStridedExchange() {
        int most = 64 << 10;
        Shmem.launch(2, SHM, shmem -> {
            MemorySegment source = shmem.malloc(4 * most).fill((byte) (1 + shmem.myPe()));
            MemorySegment dest = shmem.malloc(4 * most);
            refused(() -> shmem.world().allToAllStrided(dest, 2 * most, source, 2 * most, most + 1, 1), "65536");
            shmem.world().allToAllStrided(dest, 2 * most, source, 2 * most, most, 1);
            assertThat(dest.get(ValueLayout.JAVA_BYTE, most - 1)).isOne();
            assertThat(dest.get(ValueLayout.JAVA_BYTE, 3 * most - 1)).isEqualTo((byte) 2);
        });
    }

    @Test
    void theWordsOfAWaitSet() {
        Shmem.launch(1, SHM, shmem -> {
            MemorySegment words = shmem.malloc(1L << 31); // never touched
            refused(() -> shmem.waitSet(words, DataType.BYTE, Compare.EQ, 0), "2^31 - 1");
        });
    }

    @Test
    @FullMatrixOnly
    void aGatherOverTheControlConnections() {
        int share = (64 << 20) / 4;
        Job.launch(4, SHM, job -> {
            byte[] mine = new byte[job.rank() == 1 ? share + 1 : 1];
            assertThatThrownBy(() -> job.world().allGather(mine)).hasMessageContaining("at most " + share);
            assertThat(job.world()
                            .allGather(new byte[job.rank() == 1 ? share : 0])
                            .get(1)
                            .length)
                    .isEqualTo(share);
        });
    }

    @Test
    void signalsAndCounters() {
        int most = 1 << 20;
        refused(() -> ContextOptions.DEFAULT.withSignals(most + 1), "1048576");
        refused(() -> ContextOptions.DEFAULT.withCounters(most + 1), "1048576");
        refused(() -> ContextOptions.DEFAULT.withBarriers(most + 1), "1048576");
        Gin.launch(2, SHM, gin -> {
            GinContext context = gin.createContext(ContextOptions.DEFAULT.withSignals(most));
            context.signal(1 - gin.rank(), most - 1);
            assertThat(context.waitSignal(most - 1, 1)).isOne();
        });
    }

    @ParameterizedTest
    @CsvSource({"shm,256", "ucx,128", "sim-mlx5,92", "sim-bnxt,32", "sim-ionic,32"})
    @FullMatrixOnly
    void queueDepthInlineDataAndMessages(String provider, int inline) {
        if (provider.equals("ucx")) {
            Ucx.require();
        }
        refused(() -> QueuePairOptions.DEFAULT.withDepth(4097), "4096");
        refused(() -> QueuePairOptions.DEFAULT.withReceiveDepth(4097), "4096");
        refused(() -> QueuePairOptions.DEFAULT.withDepth(0), "from 1");
        refused(() -> QueuePairOptions.DEFAULT.withReceiveDepth(0), "from 1");
        QueuePairOptions deepest = QueuePairOptions.DEFAULT.withDepth(4096).withReceiveDepth(4096);
        try (Device device =
                Providers.load().open(Settings.builder().provider(provider).build())) {
            QueuePair one = device.createQueuePair(deepest);
            QueuePair other = device.createQueuePair(deepest);
            one.connect(other.endpoint());
            other.connect(one.endpoint());
            Region region = device.allocate(4096L * inline);
            RemoteRegion remote = device.importRegion(region.descriptor());
            MemorySegment ones = MemorySegment.ofArray(new byte[inline + 1]).fill((byte) 1);
            for (long slot = 0; slot < 4096; slot++) {
                int options = Post.DEFER_DOORBELL | Post.SKIP_SLOT_CHECK;
                one.putInline(ones, 0, remote.address() + slot * inline, remote.key(), inline, options);
            }
            one.quiet();
            assertThat(region.segment().get(ValueLayout.JAVA_BYTE, 4096L * inline - 1))
                    .isOne();
            refused(() -> one.putInline(ones, 0, remote.address(), remote.key(), inline + 1, 0), "most " + inline);
            refused(() -> one.send(0, ones, 0, 33, 0), "most 32");
        }
    }

    @Test
    @FullMatrixOnly
    void descriptors() {
        List<String> limited = List.of("sh", "-c", "ulimit -n 200; exec \"$@\"", "sh");
        try (ChildJvm jvm = ChildJvm.startUnder(limited, List.of(), Map.of(), Hoarder.class.getName())) {
            assertThat(jvm.expect("refused")).contains("ulimit -n");
            jvm.expect("recovered");
            jvm.awaitSuccess();
        }
    }

    @Test
    @FullMatrixOnly
    void fileSize() {
        List<String> limited = List.of("sh", "-c", "ulimit -f 2048; exec \"$@\"", "sh");
        Map<String, String> heap = Map.of("GDA_HEAP", "4m");
        try (ChildJvm jvm = ChildJvm.startUnder(limited, List.of(), heap, HeapOpener.class.getName())) {
            assertThat(jvm.awaitExit()).isOne();
            assertThat(jvm.output()).contains("GdaException", "ulimit -f", "GDA_HEAP");
        }
    }

    private static void refused(ThrowingCallable call, String figure) {
        assertThatThrownBy(call).isInstanceOf(IllegalArgumentException.class).hasMessageContaining(figure);
    }

    static final class HeapOpener {
        public static void main(String[] arguments) {
            Shmem.launch(1, SHM, _ -> {});
        }
    }

    static final class Hoarder {
        public static void main(String[] arguments) {
            Gin.launch(1, SHM, gin -> {
                List<Window> windows = new ArrayList<>();
                // Loading a class takes a descriptor too, so a refusal is rehearsed while there are some.
                for (long bytes : new long[] {Long.MAX_VALUE, 1}) {
                    try {
                        while (windows.size() < 200) {
                            windows.add(gin.allocate(bytes));
                        }
                    } catch (GdaException e) {
                        System.out.println(bytes == 1 ? "refused " + e.getMessage() : "rehearsed");
                    }
                    if (windows.isEmpty()) {
                        gin.allocate(1).close();
                    }
                }
                windows.forEach(Window::close);
                gin.allocate(1).close();
                System.out.println("recovered");
            });
        }
    }
}
