package dev.gda.it.gpu;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.api.base.GpuRegistrar;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.spi.GpuDirect;
import dev.gda.gin.Gin;
import dev.gda.gin.GpuGin;
import dev.gda.gpu.GpuBuffer;
import dev.gda.job.Job;
import dev.gda.job.fabric.DescriptorCheck;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.GpuDevices;
import dev.gda.job.fabric.Rail;
import dev.gda.mux.Providers;
import dev.gda.proxy.GpuReach;
import dev.gda.proxy.StagingDevice;
import dev.gda.testing.Matrix;
import dev.gda.testing.Ucx;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.PrintStream;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Queue pairs that stage GPU memory, against a model. On a real GPU, if there is one. */
class StagingTest extends WithGpu {
    private static final int BYTES = 3 << 20;

    private final ResourceStack resources = new ResourceStack();

    StagingTest() {
        super("", true);
    }

    /** One rank's GPU memory, and as much on the host. */
    private final class End {
        final StagingDevice device;
        final GpuBuffer buffer = gpu.allocate(BYTES);
        final Region[] regions;
        final byte[][] model = new byte[2][BYTES];

        End(String provider, boolean gpuDirect, Random random) {
            Settings settings = settings(provider)
                    .set("sim.gpudirect", String.valueOf(gpuDirect))
                    .set("sim.reorder", "on")
                    .set("devices", provider.equals("ucx") ? "lo" : "sim0")
                    .build();
            Device plain = resources.add(Providers.load().open(settings), Device::close);
            device = resources.add(StagingDevice.beside(plain, settings), Device::close);
            regions = new Region[] {device.register(buffer.memory(), Access.ALL), device.allocate(BYTES)};
            Stream.of(model).forEach(random::nextBytes);
            buffer.copyFrom(MemorySegment.ofArray(model[0]));
            regions[1].segment().copyFrom(MemorySegment.ofArray(model[1]));
        }

        QueuePair connect(End other) {
            QueuePair near = device.createQueuePair();
            QueuePair far = other.device.createQueuePair();
            near.connect(far.endpoint());
            far.connect(near.endpoint());
            return near;
        }

        void assertEqualsModel() {
            byte[] found = new byte[BYTES];
            buffer.copyTo(MemorySegment.ofArray(found));
            assertThat(Arrays.mismatch(found, model[0])).as("on the GPU").isNegative();
            assertThat(regions[1].segment().mismatch(MemorySegment.ofArray(model[1])))
                    .as("on the host")
                    .isNegative();
        }
    }

    @AfterEach
    void closeDevices() {
        resources.close();
    }

    @ParameterizedTest
    @CsvSource({"ucx,false,false", "sim-mlx5,false,false", "sim-bnxt,true,false", "sim-ionic,false,true"})
    void randomTransfersLandInOrder(String provider, boolean nearDirect, boolean farDirect) {
        if (provider.equals("ucx")) {
            Ucx.require();
        }
        Random random = new Random(provider.hashCode());
        End near = new End(provider, nearDirect, random);
        End far = new End(provider, farDirect, random);
        RemoteRegion[] remote = Stream.of(far.regions)
                .map(region -> near.device.importRegion(region.descriptor()))
                .toArray(RemoteRegion[]::new);
        assertThat(StagingDevice.reachOf(near.regions[0]) == GpuReach.STAGED).isNotEqualTo(nearDirect);
        assertThat(StagingDevice.reachOf(remote[0]) == GpuReach.STAGED).isNotEqualTo(farDirect);
        QueuePair queue = near.connect(far);
        for (int round = 0; round < Matrix.pick(4, 20); round++) {
            // Puts overlap each other, and gets follow them, each into a part of its own.
            boolean gets = round % 2 == 1;
            for (int step = 0; step < 12; step++) {
                int here = random.nextInt(2);
                int there = random.nextInt(2);
                int bytes = 1 + random.nextInt(step % 3 == 0 ? gets ? BYTES / 12 : BYTES / 2 : 100);
                int at = gets ? BYTES / 12 * step : random.nextInt(BYTES - bytes);
                int to = random.nextInt(step % 2 == 0 ? BYTES - bytes : 100);
                long local = near.regions[here].address() + at;
                if (gets) {
                    queue.get(
                            local,
                            near.regions[here].key(),
                            remote[there].address() + to,
                            remote[there].key(),
                            bytes,
                            0);
                    System.arraycopy(far.model[there], to, near.model[here], at, bytes);
                } else {
                    queue.put(
                            local,
                            near.regions[here].key(),
                            remote[there].address() + to,
                            remote[there].key(),
                            bytes,
                            0);
                    System.arraycopy(near.model[here], at, far.model[there], to, bytes);
                }
            }
            MemorySegment word = MemorySegment.ofArray(far.model[0]).asSlice(8, 8);
            long old = word.get(JAVA_LONG_UNALIGNED, 0);
            assertThat(queue.atomicFetchAdd(remote[0].address() + 8, remote[0].key(), 5, Post.FENCE))
                    .isEqualTo(old);
            assertThat(queue.atomicCompareSwap(remote[0].address() + 8, remote[0].key(), old + 5, round, 0))
                    .isEqualTo(old + 5);
            word.set(JAVA_LONG_UNALIGNED, 0, round);
            near.assertEqualsModel();
            far.assertEqualsModel();
        }
    }

    @Test
    void aBadRangeRightOrClosedRegionFailsAndWritesNothing() {
        End near = new End("sim-mlx5", false, new Random(1));
        End far = new End("sim-mlx5", false, new Random(2));
        Region closing = far.device.register(far.buffer.memory(), Access.ALL);
        RemoteRegion closed = near.device.importRegion(closing.descriptor());
        RemoteRegion whole = near.device.importRegion(far.regions[0].descriptor());
        RemoteRegion readOnly = near.device.importRegion(
                far.device.register(far.buffer.memory(), Set.of(Access.READ)).descriptor());
        closing.close();
        record Put(long from, RemoteRegion to, long at, Status status) {}
        for (Put put : List.of(
                new Put(0, closed, 0, Status.REMOTE_ACCESS),
                new Put(0, readOnly, 0, Status.REMOTE_ACCESS),
                new Put(0, whole, BYTES / 2 + 1, Status.REMOTE_ACCESS),
                new Put(BYTES / 2 + 1, whole, 0, Status.LOCAL_PROTECTION))) {
            QueuePair queue = near.connect(far);
            assertThatThrownBy(() -> {
                        Region source = near.regions[0];
                        queue.put(
                                source.address() + put.from,
                                source.key(),
                                put.to.address() + put.at,
                                put.to.key(),
                                BYTES / 2,
                                0);
                        queue.putLong(1, whole.address(), whole.key(), 0);
                        queue.quiet();
                    })
                    .isInstanceOfSatisfying(
                            PostFailedException.class,
                            e -> assertThat(e.status()).isEqualTo(put.status));
            far.assertEqualsModel();
        }
    }

    @Test
    void aRefusedKeyForRelaxedOrderingDoesNotPassForStagingNorHideIt() {
        Settings settings = settings("sim-mlx5").set("sim.gpudirect", "off").build();
        Device plain = resources.add(Providers.load().open(settings), Device::close);
        Device device = resources.add(StagingDevice.beside(plain, settings), Device::close);
        GpuBuffer buffer = gpu.allocate(Long.BYTES);
        PrintStream err = System.err;
        ByteArrayOutputStream log = new ByteArrayOutputStream();
        System.setErr(new PrintStream(log, true, UTF_8));
        try {
            device.register(buffer.memory(), Set.of(Access.WRITE, Access.RELAXED));
            device.register(buffer.memory(), Access.ALL);
        } finally {
            System.setErr(err);
        }
        assertThat(log.toString(UTF_8)).containsSubsequence("with relaxed ordering", "is staged");
    }

    @Test
    void aFullGpuIsNotTakenForOneWithoutGpuDirect() {
        GpuDirect real = ServiceLoader.load(GpuDirect.class).findFirst().orElseThrow();
        GpuDirect full = (GpuDirect) Proxy.newProxyInstance(
                getClass().getClassLoader(), new Class<?>[] {GpuDirect.class}, (_, method, arguments) -> {
                    if (method.getName().equals("sample")) {
                        throw new GdaException("There is not that much free");
                    }
                    return method.invoke(real, arguments);
                });
        Device nic = resources.add(Providers.load().open(settings("sim-mlx5").build()), Device::close);
        assertThat(new GpuRegistrar(full)
                        .register(nic, gpu.allocate(8).memory(), Access.ALL)
                        .region())
                .isNotNull();
    }

    @Test
    void theCheckOfDescriptorsCountsWhatStagedConnectionsTake() {
        IntFunction<Settings> oneStages = rank -> settings("sim-mlx5")
                .set("host", "host" + rank)
                .set("sim.gpudirect", String.valueOf(rank == 0))
                .build();
        Job.launch(2, oneStages, job -> {
            try (Fabric fabric = Fabric.open(job.world())) {
                int peer = 1 - job.rank();
                Rail rail = fabric.routes().to(peer).data();
                GpuDevices devices = fabric.openGpuDevices("open");
                long plain = DescriptorCheck.needed(fabric, 1, new int[] {peer});
                devices.expose("expose", gpu.allocate(8).memory());
                long counted = DescriptorCheck.needed(fabric, 1, new int[] {peer}) - plain;
                long[] open = new long[2];
                for (int round = 0; round < open.length; round++) { // the first also starts threads
                    QueuePair staged = devices.connections.connect(peer, rail, QueuePairOptions.DEFAULT);
                    staged.put(0, 0, 0, 0, 0, 0);
                    staged.quiet();
                    job.world().barrier();
                    open[round] = new File("/proc/self/fd").list().length;
                    job.world().barrier();
                }
                assertThat((open[1] - open[0]) / 2)
                        .as("for each of this process's ranks")
                        .isBetween(1L, counted);
            }
        });
    }

    @Test
    void directPostingIsRefusedWhereMemoryIsStaged() {
        Settings settings = settings("sim-mlx5")
                .set("sim.gpudirect", "off")
                .set("gpu.posting", "direct")
                .build();
        Gin.launch(
                1,
                settings,
                gin -> assertThatThrownBy(GpuGin.open(gin, gpu)::createContext)
                        .hasMessageContainingAll("GDA_GPU_POSTING is direct", "staged"));
    }
}
