package dev.gda.gpu.fabric;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GpuMemory;
import dev.gda.api.os.Libc;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.driver.SharedContext;
import dev.gda.job.fabric.Rail;
import dev.gda.job.fabric.Route;
import dev.gda.testing.FakeGpu;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What only a host with real NICs would show: which is nearest, and in what form it gets GPU memory. */
class ToNicsTest {
    private static final List<String> PROVIDERS = List.of("shm", "mlx5", "mlx5", "mlx5");

    @TempDir
    Path sysfs;

    @Test
    void aSwitchIsNearerThanARootPortAndThatThanANodeAndThatThanNothing() throws IOException {
        device("pci0000:00/port1/switch/a/gpu", 0);
        device("pci0000:00/port1/switch/b/sameSwitch", 0);
        device("pci0000:00/port2/sameRoot", 0);
        device("pci0000:40/port1/sameNode", 0);
        device("pci0000:80/port1/otherNode", 1);
        List<Integer> closeness = Stream.of(null, "otherNode", "sameNode", "sameRoot", "sameSwitch")
                .map(nic -> new PciTree(sysfs).closeness("gpu", nic))
                .toList();
        assertThat(closeness).isSorted().doesNotHaveDuplicates();
        assertThat(new PciTree(sysfs).closeness("gpu", "unlisted")).isZero();
    }

    @Test
    void dataMovesToTheNearestRailThatBothEndsHave() {
        NearestNic nearest = new NearestNic(PROVIDERS, List.of(0, 1, 5, 9), 0);
        assertThat(nearest.apply(route(1, 1), 4, false)).isEqualTo(route(3, 3));
        assertThat(nearest.apply(route(1, 1), 4, true)).isEqualTo(route(3, 1));
        assertThat(nearest.apply(route(1, 1), 3, false)).isEqualTo(route(2, 2));
        assertThat(nearest.apply(route(0, 0), 4, false)).as("a neighbour's").isEqualTo(route(0, 0));
    }

    @Test
    void aFamilyWithoutADeviceHeaderIsRefused() {
        assertThat(Stream.of("mlx5", "bnxt", "ionic").map(NicTable::kindOf)).containsExactly(3L, 4L, 5L);
        assertThatThrownBy(() -> NicTable.kindOf("other"))
                .hasMessageContainingAll("gda/other.h", "GDA_GPU_POSTING=proxy");
    }

    @Test
    void equallyNearNicsAreSharedOut() {
        List<Integer> closeness = List.of(0, 1, 9, 9);
        assertThat(new NearestNic(PROVIDERS, closeness, 0).apply(route(1, 1), 4, false))
                .isEqualTo(route(2, 2));
        assertThat(new NearestNic(PROVIDERS, closeness, 1).apply(route(1, 1), 4, false))
                .isEqualTo(route(3, 3));
        assertThat(new NearestNic(PROVIDERS, closeness, 1).apply(route(2, 2), 4, false))
                .isEqualTo(route(2, 2));
    }

    @ParameterizedTest
    @EnumSource(GpuMemory.Kind.class)
    void aDmaBufHoldsTheMemoryAtItsOffsetAndIsClosedAfterwards(GpuMemory.Kind kind) {
        try (FakeGpu _ = kind == GpuMemory.Kind.HIP ? FakeGpu.installAsHip() : FakeGpu.install()) {
            GpuMemory given = register(memory -> {
                MemorySegment found = Arena.ofAuto().allocate(memory.size());
                Libc.call("pread", memory.dmaBuf(), found.address(), found.byteSize(), memory.dmaBufOffset());
                assertThat(found.toArray(JAVA_BYTE)).containsOnly(7);
            });
            assertThat(Path.of("/proc/self/fd/" + given.dmaBuf())).doesNotExist();
        }
    }

    @Test
    void aDriverWithoutDmaBufGivesPeerMemory() {
        try (FakeGpu _ = FakeGpu.installAsHip().with(FakeGpu.Trait.NO_DMA_BUF)) {
            assertThat(register(_ -> {}).dmaBuf()).isEqualTo(GpuMemory.NO_DMA_BUF);
        }
    }

    private static GpuMemory register(Consumer<GpuMemory> look) {
        SharedContext context = SharedContext.primary(0);
        try (Gpu gpu = Gpu.open(0)) {
            GpuBuffer buffer = gpu.allocate(1 << 18).slice((1 << 17) + 100, 200);
            buffer.fill((byte) 7);
            return DmaBuf.with(context, buffer.memory(), memory -> {
                look.accept(memory);
                return memory;
            });
        } finally {
            context.release();
        }
    }

    private static Route route(int data, int atomics) {
        return new Route(new Rail(data, data), new Rail(atomics, atomics), false, false);
    }

    private void device(String path, int node) throws IOException {
        Path folder = Files.createDirectories(sysfs.resolve("devices").resolve(path));
        Files.writeString(folder.resolve("numa_node"), node + "\n");
        Files.createSymbolicLink(
                Files.createDirectories(sysfs.resolve("bus/pci/devices")).resolve(folder.getFileName()), folder);
    }
}
