package dev.gda.it.shape;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Device;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Settings;
import dev.gda.job.Job;
import dev.gda.job.fabric.AtomicMode;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.Routes;
import dev.gda.mux.Providers;
import dev.gda.ring.RingQueuePair;
import dev.gda.shmem.Shmem;
import dev.gda.testing.Eventually;
import dev.gda.testing.FakeVerbs;
import dev.gda.testing.FullMatrixOnly;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The providers for real NICs, chosen by {@code auto}, on stand-ins for libibverbs and libmlx5. */
@FullMatrixOnly
class RealProvidersTest {
    private static final int BROADCOM = 0x14e4;
    private static final int BLOCK = 1 << 16;

    @RegisterExtension
    final FakeVerbs fake = new FakeVerbs(standIns());

    @Test
    void eightNicsThroughVerbsBeatAFrontEndThatCouldBeDrivenDirectly() {
        fake.set("devices", 9);
        IntStream.rangeClosed(1, 8).forEach(device -> fake.setDevice(device, "unit_vendor", BROADCOM));
        twoHosts(8, routes -> {
            assertThat(routes.devices()).map(Device::provider).containsOnly("shm", "verbs");
            assertThat(routes.atomicMode()).isEqualTo(AtomicMode.ONE_NIC);
            assertThat(routes.railsAreIsolated()).isFalse();
        });
        assertThat(IntStream.rangeClosed(0, 8).mapToLong(device -> fake.get("unit_bytes", device) / BLOCK))
                .containsExactly(0L, 2L, 2L, 2L, 2L, 2L, 2L, 2L, 2L);
        try (Device first = Providers.load().open(settings().provider("mlx5").build())) {
            assertThat(first.name()).isEqualTo("fake_0");
        }
    }

    @Test
    void isolationAndAtomicsThatPassOnlyTheLoopBackAreFound() {
        fake.set("devices", 3).set("isolated", 1).set("far_atomics_fail", 1).setPort(1, 1, "port_state", 1);
        IntStream.range(0, 3).forEach(device -> fake.setDevice(device, "unit_vendor", BROADCOM));
        twoHosts(2, routes -> {
            assertThat(routes.atomicMode()).isEqualTo(AtomicMode.EMULATED);
            assertThat(routes.railsAreIsolated()).isTrue();
        });
    }

    @Test
    void onArmTheCpuUsesVerbsAndKernelsStillGetRings() {
        String real = System.setProperty("os.arch", "aarch64");
        try (Device device =
                Providers.load().open(settings().provider("mlx5,verbs").build())) {
            assertThat(device.provider()).isEqualTo("verbs");
            QueuePair responder = device.createQueuePair();
            QueuePair direct = device.createQueuePair(QueuePairOptions.DEFAULT.forKernels());
            direct.connect(responder.endpoint());
            responder.connect(direct.endpoint());
            assertThat(responder).isNotInstanceOf(RingQueuePair.class);
            assertThat(((RingQueuePair) direct).detachSendSide().family()).isEqualTo("mlx5");
            assertThat(fake.get("doorbells_in_use")).isOne();
            fake.setDevice(0, "unit_vendor", BROADCOM);
            assertThat(device.createQueuePair(QueuePairOptions.DEFAULT.forKernels()))
                    .as("on a NIC whose rings no library reveals")
                    .isNotInstanceOf(RingQueuePair.class);
        } finally {
            System.setProperty("os.arch", real);
        }
    }

    /** Each rank puts a block to its like on the other host, and all count on one word. */
    private void twoHosts(int perHost, Consumer<Routes> check) {
        Job.launch(
                2 * perHost,
                rank -> settings().set("host", "h" + rank / perHost).build(),
                job -> {
                    try (Fabric fabric = Fabric.open(job.world())) {
                        check.accept(fabric.routes());
                        fabric.setup().leave("the check");
                    }
                    Shmem.run(job, shmem -> {
                        MemorySegment block = shmem.malloc(BLOCK);
                        MemorySegment inbox = shmem.malloc(BLOCK);
                        MemorySegment word = shmem.malloc(Long.BYTES).fill((byte) 0);
                        shmem.barrierAll();
                        int partner = (shmem.myPe() + perHost) % shmem.nPes();
                        block.fill((byte) (shmem.myPe() + 1));
                        shmem.put(inbox, block, partner);
                        shmem.atomicAddLong(word, 0, 1, 0);
                        shmem.barrierAll();
                        assertThat(inbox.mismatch(block.fill((byte) (partner + 1))))
                                .isNegative();
                        assertThat(word.get(JAVA_LONG, 0)).isEqualTo(shmem.myPe() == 0 ? shmem.nPes() : 0);
                    });
                });
    }

    private Settings.Builder settings() {
        Settings.Builder builder =
                Settings.builder().environment(Map.of()).heap(1 << 22).timeout(Eventually.PATIENCE);
        for (String library : new String[] {"rdma", "mlx5", "bnxt", "ionic"}) {
            builder.set(library + ".library", fake.path());
        }
        return builder;
    }

    private static String standIns() {
        Path root = Path.of(System.getProperty("gda.test.root"));
        try {
            return Files.readString(
                            root.resolve("testing/test-support/src/main/resources/dev/gda/testing/ring/fake_rings.c"))
                    + Files.readString(root.resolve("gda-mlx5/src/test/resources/dev/gda/mlx5/fake_mlx5.c"));
        } catch (IOException e) {
            throw new AssertionError(e);
        }
    }
}
