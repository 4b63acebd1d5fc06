package dev.gda.gpu;

import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.testing.FakeGpu;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** The binding, on stand-ins for both drivers. */
@ParameterizedClass
@EnumSource(GpuMemory.Kind.class)
class GpuTest {
    private static final String SOURCE = """
            #include <gda/platform.h>
            extern "C" __global__ void sum(double* out, int a, long long b, float c, double d) {
                out[blockIdx.x * blockDim.x + threadIdx.x] += a + b + c + d + EXTRA;
            }
            extern "C" __global__ void await(const gda::u64* flag) {
                while (gda::loadAcquire(flag) == 0) gda::relax();
            }
            """;

    @Parameter
    GpuMemory.Kind kind;

    private FakeGpu driver;
    private Gpu gpu;
    private GpuProgram program;

    @BeforeEach
    void open() {
        driver = kind == GpuMemory.Kind.HIP ? FakeGpu.installAsHip() : FakeGpu.install();
        gpu = Gpu.open(0);
        program = gpu.compile(SOURCE, "-DEXTRA=1000");
    }

    @AfterEach
    void everythingIsGivenBack() {
        gpu.close();
        driver.close();
        assertThat(driver.openThings()).isZero();
    }

    @Test
    void buffersStartZeroedAndCopyAnySegment() {
        byte[] sent = new byte[(3 << 20) + 5];
        byte[] found = new byte[sent.length];
        GpuBuffer buffer = gpu.allocate(sent.length + 3);
        buffer.copyTo(MemorySegment.ofArray(found));
        assertThat(found).isEqualTo(sent);
        new Random(1).nextBytes(sent);
        buffer.slice(3, sent.length).copyFrom(MemorySegment.ofArray(sent));
        gpu.adoptMemory(buffer.address() + 3, sent.length).copyTo(MemorySegment.ofArray(found));
        assertThat(found).isEqualTo(sent);
        assertThat(buffer.memory()).isEqualTo(new GpuMemory(kind, buffer.address(), sent.length + 3));
        assertThat(gpu.allocate(0).size()).isZero();
    }

    @Test
    void kernelsRunInAnAdoptedContextAndStreamAndFromAGraph() {
        GpuStream original = gpu.createStream();
        try (Gpu adopted = Gpu.adopt(gpu.handle())) {
            GpuStream stream = adopted.adoptStream(original.handle());
            PinnedMemory out = adopted.allocatePinned(6 * Double.BYTES);
            Runnable work = () -> stream.launch(program.kernel("sum"), 2, 3, out, 1, 20L, 300f, 0.5);
            GpuGraph graph = stream.capture(work);
            gpu.allocate(8).close(); // must not look at a stream while it is captured
            work.run();
            stream.launch(graph);
            stream.synchronize();
            assertThat(out.segment().toArray(JAVA_DOUBLE)).containsOnly(2 * 1321.5);
            out.close();
            assertThatIllegalStateException().isThrownBy(() -> stream.launch(graph));
        }
    }

    @Test
    void freesAndLoadsDoNotWaitForASpinningKernel() {
        GpuBuffer flag = gpu.allocate(Long.BYTES);
        GpuStream stream = gpu.createStream();
        long before = driver.openThings();
        stream.launch(program.kernel("await"), 1, 1, flag);
        try (Gpu otherRank = Gpu.open(0)) {
            otherRank.compile(SOURCE, "-DEXTRA=1000");
            otherRank.allocate(8);
            otherRank.allocatePinned(8);
            otherRank.createStream();
        }
        assertThat(driver.openThings()).isEqualTo(before + 3);
        Thread.currentThread().interrupt();
        assertThatThrownBy(stream::synchronize).isInstanceOf(GdaException.class).hasMessageContaining("nterrupted");
        assertThat(Thread.interrupted()).isTrue();
        flag.fill((byte) 1);
        stream.synchronize();
        assertThat(driver.openThings()).isEqualTo(before + 1);
        gpu.createStream();
        assertThat(driver.openThings()).as("the closed stream is reused").isEqualTo(before + 1);
    }

    @Test
    void anEventIsDoneOnceTheWorkBeforeItIs() {
        GpuBuffer flag = gpu.allocate(Long.BYTES);
        GpuStream stream = gpu.createStream();
        stream.launch(program.kernel("await"), 1, 1, flag);
        GpuEvent event = stream.mark();
        assertThat(event.isDone()).isFalse();
        flag.fill((byte) 1);
        stream.synchronize();
        assertThat(event.isDone()).isTrue();
        event.close();
        assertThatIllegalStateException().isThrownBy(event::isDone);
    }

    @Test
    void namesItsArchitecture() {
        assertThat(gpu.architecture()).isEqualTo(kind == GpuMemory.Kind.HIP ? "gfx94" : "sm_90");
    }

    @Test
    void aRetainedBufferOutlivesItsGpu() {
        GpuBuffer first = gpu.allocate(16);
        try (GpuBuffer kept = first.slice(8, 8).retain()) {
            gpu.close();
            assertThatIllegalStateException().isThrownBy(first::address);
            assertThatIllegalStateException().isThrownBy(() -> program.kernel("sum"));
            assertThatIllegalStateException().isThrownBy(() -> gpu.allocate(1));
            kept.fill((byte) -1);
            MemorySegment word = MemorySegment.ofArray(new long[1]);
            kept.copyTo(word);
            assertThat(word.get(JAVA_LONG, 0)).isEqualTo(-1);
        }
    }

    @Test
    void badInputNamesItsCause() {
        GpuStream stream = gpu.createStream();
        GpuBuffer buffer = gpu.allocate(8);
        Kernel await = program.kernel("await");
        MemorySegment host = Arena.ofAuto().allocate(16);
        assertThatIllegalArgumentException().isThrownBy(() -> Gpu.open(1)).withMessageContaining("no GPU 1");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> gpu.compile("nonsense here"))
                .withMessageContaining("nonsense");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> program.kernel("other"))
                .withMessageContaining("extern");
        assertThatIllegalArgumentException().isThrownBy(() -> gpu.allocate(-1));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> gpu.adoptMemory(host.address(), 8))
                .withMessageContaining("not all memory");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> stream.launch(await, 1, 1, host))
                .withMessageContaining("GpuBuffer");
        assertThatIllegalArgumentException().isThrownBy(() -> stream.launch(await, 0, 1, buffer));
        assertThatThrownBy(() -> stream.launch(await, 1, 2048, buffer)).hasMessageContaining("2048 threads");
        assertThatThrownBy(() -> gpu.allocate(1L << 50)).hasMessageContaining("not that much free");
        assertThatThrownBy(() -> gpu.load(new byte[] {'?'})).isInstanceOf(GdaException.class);
        assertThatThrownBy(() -> buffer.copyFrom(host)).isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> stream.capture(stream::synchronize)).hasMessageContaining("being captured");
        if (kind == GpuMemory.Kind.CUDA) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> stream.launch(await, 1, 1))
                    .withMessageContaining("takes 1");
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> stream.launch(await, 1, 1, 0))
                    .withMessageContaining("has 8 bytes");
        }
        stream.synchronize();
    }
}
