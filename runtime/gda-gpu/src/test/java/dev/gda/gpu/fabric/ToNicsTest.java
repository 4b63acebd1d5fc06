package dev.gda.gpu.fabric;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GpuMemory;
import dev.gda.api.os.Libc;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.driver.SharedContext;
import dev.gda.testing.FakeGpu;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What only a host with real NICs would show: in what form they get GPU memory. */
class ToNicsTest {
    @Test
    void aFamilyWithoutADeviceHeaderIsRefused() {
        assertThat(Stream.of("mlx5", "bnxt", "ionic").map(NicTable::kindOf)).containsExactly(3L, 4L, 5L);
        assertThatThrownBy(() -> NicTable.kindOf("other"))
                .hasMessageContainingAll("gda/other.h", "GDA_GPU_POSTING=proxy");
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
}
