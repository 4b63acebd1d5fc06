package dev.gda.ionic;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.gda.api.Device;
import dev.gda.api.GpuMemory;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.testing.ring.BringUpCases;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class IonicBringUpTest extends BringUpCases {
    /** Upstream has ionic from release 61 on, as conda-forge does. CI has that only where it has micromamba. */
    private static final Path UPSTREAM = Path.of(System.getenv().getOrDefault("GDA_TEST_RDMA_CORE", "/usr"));

    private static final Path HEADER = UPSTREAM.resolve("include/infiniband/ionic_dv.h");

    IonicBringUpTest() {
        super(
                new IonicProvider(),
                "-DFAKE_DEVICE=\"ionic\"",
                "-DFAKE_UPSTREAM_HEADER=\"" + (Files.exists(HEADER) ? HEADER : "infiniband/verbs.h") + "\"");
    }

    @Test
    void eachDoorbellGoesToItsTypesRegisterAndNamesItsQueue() {
        try (Device device = open()) {
            QueuePair queuePair = connected(device);
            queuePair.put(0, 0, 0, 0, 0, Post.COMPLETION);
            queuePair.quiet();

            long number = fake.get("last_queue_pair");
            assertThat(fake.get("registers", 0)).isZero();
            assertThat(fake.get("registers", 1)).isEqualTo(number << 24 | 64);
            assertThat(fake.get("registers", 2)).isEqualTo(0x700 + fake.get("completion_queues") - 2 << 24 | 1);
            assertThat(fake.get("registers", 3)).isEqualTo(number << 24 | 1);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aCollapsedQueueWorksWhetherOrNotTheLibraryGrantsIt(boolean ignored) {
        fake.set("ignore_collapse", ignored ? 1 : 0);
        try (Device device = open("ionic.collapsed", "on")) {
            exchange(device, QueuePairOptions.DEFAULT);
        }
        assertThat(fake.get("collapsed_rings")).isEqualTo(ignored ? 0 : 6);
    }

    @Test
    void aFailureAtAnyStepWithACollapsedQueueLeaksNothing() {
        failAtEachStep("ionic.collapsed", "on");
    }

    @Test
    void theSettingSelectsTheFirstFirmwaresOpcodes() {
        fake.set("firmware", 1);
        try (Device device = open("ionic.version", "1")) {
            assertThat(device.capabilities().nativeAtomics()).isTrue();
            exchange(device, QueuePairOptions.DEFAULT);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"off", "on"})
    void theSendSideCanLieInGpuMemory(String collapsed) throws Exception {
        assertPostsFromGpuRings(false, "ionic.collapsed", collapsed);
    }

    @Test
    void gpuMemoryThatTheLibraryWouldCrashOnIsRefused() {
        try (Device device = open()) {
            QueuePairOptions options =
                    QueuePairOptions.DEFAULT.withGpuRings(bytes -> new GpuMemory(GpuMemory.Kind.CUDA, 4096, bytes));
            assertThatThrownBy(() -> device.createQueuePair(options))
                    .hasMessageContainingAll("cannot reach that GPU", "GDA_GPU_DIRECT_RINGS=host");
        }
    }

    @Test
    void stockRdmaCoreIsDeclinedWithWhatToInstall() {
        Path stock = UPSTREAM.resolve("lib/libionic.so.1");
        assumeTrue(
                Files.exists(stock), "GDA_TEST_RDMA_CORE does not name rdma-core 61 or later, such as conda-forge's");
        assertDeclined("ionic.library", stock.toString())
                .hasMessageContainingAll("lacks [ionic_dv_get_ctx", "AMD's AINIC", "auto uses verbs")
                .hasMessageNotContaining("pd_set_sqcmb");
    }
}
