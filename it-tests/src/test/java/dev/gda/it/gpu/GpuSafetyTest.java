package dev.gda.it.gpu;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.spi.Provider;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.GpuContext;
import dev.gda.gin.GpuGin;
import dev.gda.gin.GpuWindow;
import dev.gda.gin.Window;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuStream;
import dev.gda.gpu.Kernel;
import dev.gda.gpu.PinnedMemory;
import dev.gda.shmem.GpuShmem;
import dev.gda.shmem.Shmem;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.channels.Pipe;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Kernels neither lose a write nor touch memory that has ended, and their polls end. On a real GPU, if there is one. */
class GpuSafetyTest extends WithGpu {
    private static final String SOURCE = """
            #include <gda/gin.h>
            #include <gda/shmem.h>
            using gda::u64;
            extern "C" __global__ void crossed(gda::Gin gin, gda::Window own, gda::Gin other, gda::Window foreign, int which) {
                switch (which) {
                    case 0: gin.put(0, foreign, 0, own, 0, 8); break;
                    case 1: gin.get(0, own, 0, foreign, 0, 8); break;
                    case 2: gin.putValue(0, foreign, 0, 1); break;
                    case 3: gin.signal(0, foreign, 0); break;
                    case 4: gin.put(0, own, 0, own, 0, 0, foreign, 0); break;
                    case 5: gin.putFromGrid(0, foreign, 0, own, 0, 8); break;
                }
            }
            extern "C" __global__ void send(gda::Gin gin, gda::Window dest, gda::Window source, int peer) {
                gin.put(peer, dest, 0, source, 0, 8, 0);
                gin.waitSignal(0, 1);
                gin.quiet();
            }
            extern "C" __global__ void putThenPoll(gda::Gin gin, gda::Window dest, u64* ended) {
                gin.putValue(1, dest, 0, 1, 8, 0);
                u64 start = gda::nanos();
                while (gin.readSignal(0) == 0 && gda::nanos() - start < 5000000000 && !(*ended = gin.failed())) gda::relax();
            }
            extern "C" __global__ void storeUntilStopped(gda::Gin gin, gda::Window dest, int peer) {
                gin.waitUntil([&] { return gin.putValue(peer, dest, 0, 7), false; });
            }
            extern "C" __global__ void storeLate(gda::Gin gin, gda::Window dest, int peer) {
                for (u64 start = gda::nanos(); gda::nanos() - start < 300000000;) gda::relax();
                *(u64*) dest.mapped(peer) = 7;
            }
            extern "C" __global__ void putLate(gda::Shmem shmem, u64* word, u64 nanos) {
                for (u64 start = gda::nanos(); gda::nanos() - start < nanos;) gda::relax();
                shmem.putValue(word, 7, 1 - shmem.myPe());
            }
            // PE 1 adds to the first int of PE 0, which meanwhile stores to the second.
            extern "C" __global__ void besideAtomics(gda::Shmem shmem, int* ints, int adds) {
                volatile int* own = ints;
                for (int i = 0; i < adds && shmem.myPe() == 1; i++) ints[2] += shmem.atomicFetchAdd(ints, 1, 0) != i;
                for (int i = 1; shmem.myPe() == 0 && own[0] != adds && !shmem.failed(); i++) {
                    ints[2] += own[1] != i - 1;
                    own[1] = i;
                }
            }
            extern "C" __global__ void addUntilTold(gda::Gin gin, gda::Window w, u64* adds) {
                for (; gin.readSignal(w, 8) == 0 && gin.signal(0, w, 0); ++*adds) {}
            }
            """;

    GpuSafetyTest() {
        super(SOURCE, true);
    }

    @Test
    void aKernelThatPairsAWindowWithAnotherGinsContextWritesNothing() {
        Gin.launch(1, settings("shm").build(), gin -> {
            GpuGin first = GpuGin.open(gin, gpu);
            GpuGin second = GpuGin.open(gin, gpu);
            GpuWindow own = first.allocate(8);
            GpuWindow foreign = second.allocate(8);
            GpuContext other = second.createContext();
            GpuStream stream = gpu.createStream();
            own.buffer().fill((byte) -1);
            for (int which = 0; which < 6; which++) {
                stream.launch(program.kernel("crossed"), 1, 1, first.createContext(), own, other, foreign, which);
                assertThatIllegalArgumentException()
                        .isThrownBy(stream::synchronize)
                        .withMessageContaining("another GpuGin");
                assertThat(wordsOf(own.buffer())).containsOnly(-1);
                assertThat(wordsOf(foreign.buffer())).containsOnly(0);
            }
        });
    }

    @ParameterizedTest
    @ValueSource(strings = {"proxy", "direct"})
    @FullMatrixOnly
    void aFailedPutEndsAPollForItsAnswer(String posting) {
        Gin.launch(
                2,
                settings("sim-mlx5")
                        .set("gpu.posting", posting)
                        .set("sim.fault.after", "0")
                        .build(),
                gin -> {
                    GpuGin kernels = GpuGin.open(gin, gpu);
                    GpuWindow window = kernels.allocate(8);
                    GpuContext context = kernels.createContext();
                    if (gin.rank() == 0) {
                        GpuStream stream = gpu.createStream();
                        stream.launch(program.kernel("putThenPoll"), 1, 1, context, window, window.buffer());
                        assertThatThrownBy(stream::synchronize).isInstanceOf(GdaException.class);
                        assertThat(wordsOf(window.buffer())).containsOnly(1);
                    }
                });
    }

    @ParameterizedTest
    @CsvSource({"sim-mlx5,proxy,auto", "sim-bnxt,direct,auto", "sim-mlx5,proxy,emulated", "shm,proxy,auto"})
    void a32BitAtomicUndoesNoStoreToTheNextWord(String provider, String posting, String atomics) {
        Settings settings = settings(provider)
                .proxy(provider.equals("shm"))
                .set("gpu.posting", posting)
                .set("atomics", atomics)
                .build();
        Shmem.launch(2, settings, shmem -> {
            GpuShmem heap = GpuShmem.open(shmem, gpu, 256);
            GpuBuffer block = heap.malloc(12);
            GpuStream stream = gpu.createStream();
            int adds = Matrix.pick(30, 300);
            stream.launch(program.kernel("besideAtomics"), 1, 1, heap, block, adds);
            stream.synchronize();
            int[] ints = new int[3];
            block.copyTo(MemorySegment.ofArray(ints));
            assertThat(ints[0]).isEqualTo(shmem.myPe() == 0 ? adds : 0);
            assertThat(ints[2]).as("lost stores, or wrong old values").isZero();
        });
    }

    @Test
    void theHostsSignalsAndAKernelsOnOneWordAllCount() {
        Gin.launch(1, settings("shm").build(), gin -> {
            GpuGin kernels = GpuGin.open(gin, gpu);
            GpuWindow window = kernels.allocate(16);
            GpuBuffer kernelsAdds = gpu.allocate(8);
            GinContext host = gin.createContext();
            GpuStream stream = gpu.createStream();
            stream.launch(program.kernel("addUntilTold"), 1, 1, kernels.createContext(), window, kernelsAdds);
            Eventually.await("the kernel", () -> wordsOf(kernelsAdds)[0] > 0);
            for (int add = 0; add < 100; add++) {
                host.signal(0, window.window(), 0, 1, GinContext.DEFAULT);
            }
            host.signal(0, window.window(), 8, 1, GinContext.DEFAULT);
            host.quiet();
            stream.synchronize();
            assertThat(wordsOf(window.buffer())[0]).isEqualTo(100 + wordsOf(kernelsAdds)[0]);
        });
    }

    @Test
    void closingTheArenaOfAWindowStopsTheKernelsFirst() {
        Gin.launch(1, settings("shm").build(), gin -> {
            GpuGin kernels = GpuGin.open(gin, gpu);
            GpuContext context = kernels.createContext();
            GpuStream stream = gpu.createStream();
            GpuWindow window;
            try (Arena arena = Arena.ofShared()) {
                // So large that freeing it unmaps it.
                MemorySegment memory = arena.allocate(40 << 20, 1 << 16);
                window = kernels.map(gin.register(memory));
                stream.launch(program.kernel("storeUntilStopped"), 1, 1, context, window, 0);
                Eventually.await("the kernel", () -> memory.get(JAVA_LONG, 0) == 7);
            }
            assertThatThrownBy(stream::synchronize).hasMessageContaining("arena");
            assertThatIllegalStateException().isThrownBy(window::words);
        });
    }

    @Test
    void aMappedFileIsRefused(@TempDir Path folder) throws IOException {
        try (FileChannel file = FileChannel.open(
                        folder.resolve("file"),
                        StandardOpenOption.CREATE,
                        StandardOpenOption.READ,
                        StandardOpenOption.WRITE);
                Arena arena = Arena.ofShared()) {
            MemorySegment memory = file.map(FileChannel.MapMode.READ_WRITE, 0, 4096, arena);
            Gin.launch(
                    1,
                    settings("shm").build(),
                    gin -> assertThatIllegalArgumentException()
                            .isThrownBy(() -> GpuGin.open(gin, gpu).map(gin.register(memory)))
                            .withMessageContaining("mapped file"));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"shm", "sim-mlx5"})
    void aBufferThatIsClosedWhileRegisteredStaysUntilItsWindowCloses(String provider) {
        Gin.launch(1, settings(provider).build(), gin -> {
            GpuBuffer buffer = gpu.allocate(8);
            Window onGpu = gin.register(buffer.memory());
            Window host = gin.allocate(8);
            GinContext context = gin.createContext();
            buffer.fill((byte) -1);
            buffer.close();
            GpuBuffer later = gpu.allocate(8);
            context.get(0, host, 0, onGpu, 0, 8);
            context.quiet();
            context.putValue(0, onGpu, 0, 7, 8);
            context.quiet();
            assertThat(host.segment().get(JAVA_LONG, 0)).isEqualTo(-1);
            assertThat(wordsOf(later)).containsOnly(0);
        });
    }

    @Test
    @FullMatrixOnly
    void aCloseOfPinnedMemoryThatThrowsCanBeRepeated() throws Exception {
        PinnedMemory pinned = gpu.allocatePinned(1 << 20);
        Pipe pipe = Pipe.open();
        Future<Integer> write = ForkJoinPool.commonPool()
                .submit(() -> pipe.sink().write(pinned.segment().asByteBuffer()));
        try (InputStream in = Channels.newInputStream(pipe.source());
                Pipe.SinkChannel _ = pipe.sink()) {
            assertThat(in.read()).isZero();
            assertThatIllegalStateException().isThrownBy(pinned::close);
            assertThatIllegalStateException().isThrownBy(gpu::close);
            assertThat(pinned.address()).isNotZero();
            gpu.allocate(8).close();
            in.skipNBytes((1 << 20) - 1);
            assertThat(write.get()).isEqualTo(1 << 20);
        }
        pinned.close();
        assertThatIllegalStateException().isThrownBy(pinned::address);
    }

    /** The kernel neither quiets nor, in the last case, is on a stream that is still open. */
    @ParameterizedTest
    @CsvSource({"sim-mlx5,proxy,0", "sim-mlx5,direct,0", "shm,proxy,200"})
    @FullMatrixOnly
    void noPutFromBeforeAFreeLandsInALaterBlock(String provider, String posting, long millis) {
        Shmem.launch(
                2,
                settings(provider)
                        .set("gpu.posting", posting)
                        .set("sim.delay", "100ms")
                        .build(),
                shmem -> {
                    GpuShmem heap = GpuShmem.open(shmem, gpu, 256);
                    GpuBuffer first = heap.malloc(8);
                    try (GpuStream stream = gpu.adoptStream(gpu.createStream().handle())) {
                        stream.launch(program.kernel("putLate"), 1, 1, heap, first, millis * 1_000_000);
                    }
                    heap.free(first);
                    GpuBuffer second = heap.malloc(8);
                    LockSupport.parkNanos(Duration.ofMillis(250).toNanos());
                    assertThat(wordsOf(second)).containsOnly(0);
                });
    }

    @Test
    void afterAPeerHasFailedClosingAWindowWaitsForTheSurvivorsKernelsAndReleasesIt() {
        AtomicLong foundAfterClose = new AtomicLong();
        CountDownLatch launched = new CountDownLatch(1);
        assertThatThrownBy(() -> Gin.launch(3, settings("shm").build(), gin -> {
                    GpuGin kernels = GpuGin.open(gin, gpu);
                    GpuBuffer own = gpu.allocate(8);
                    GpuWindow window = kernels.register(gpu.adoptMemory(own.address(), 8));
                    GpuContext context = kernels.createContext();
                    GpuStream stream = gpu.createStream();
                    gin.group().barrier();
                    if (gin.rank() == 1) {
                        stream.launch(program.kernel("storeLate"), 1, 1, context, window, 0);
                        launched.countDown();
                        stream.synchronize();
                    } else if (gin.rank() == 2) {
                        Eventually.await("the launch", () -> launched.getCount() == 0);
                        throw new IllegalStateException("planted");
                    }
                    window.close();
                    long found = wordsOf(own)[0];
                    assertThatIllegalStateException().isThrownBy(window::words);
                    foundAfterClose.set(found);
                }))
                .hasMessageContaining("planted");
        assertThat(foundAfterClose).hasValue(7);
    }

    @Test
    void closingAWindowFromTheHostsSideWaitsForTheNeighboursKernels() {
        Gin.launch(2, settings("shm").build(), gin -> {
            GpuGin kernels = GpuGin.open(gin, gpu);
            GpuBuffer own = gpu.allocate(8);
            GpuWindow window = kernels.register(own);
            GpuContext context = kernels.createContext();
            if (gin.rank() == 1) {
                gpu.createStream().launch(program.kernel("storeLate"), 1, 1, context, window, 0);
            }
            window.window().close();
            assertThat(wordsOf(own)).containsOnly(gin.rank() == 0 ? 7 : 0);
        });
    }

    @Test
    @FullMatrixOnly
    void aProviderThatOnlyImplementsTheInterfacesServesKernels(@TempDir Path folder) throws IOException {
        Path services = Files.createDirectories(folder.resolve("META-INF/services"));
        Files.writeString(services.resolve(Provider.class.getName()), PlainProvider.class.getName());
        List<String> arguments = new ArrayList<>(ChildJvm.LIGHT);
        arguments.addAll(List.of(
                "-cp",
                folder + File.pathSeparator + System.getProperty("java.class.path"),
                OnPlainProvider.class.getName()));
        try (ChildJvm child = new ChildJvm(arguments, driver == null ? Map.of() : driver.environment())) {
            child.awaitSuccess();
        }
    }

    static final class OnPlainProvider {
        public static void main(String[] args) {
            for (boolean proxy : List.of(false, true)) {
                Gin.launch(2, settings("plain").proxy(proxy).build(), gin -> {
                    Gpu gpu = Gpu.open(0);
                    Kernel send = gpu.compile(SOURCE).kernel("send");
                    GpuGin kernels = GpuGin.open(gin, gpu);
                    GpuWindow source = kernels.allocate(8);
                    GpuWindow dest = kernels.allocate(8);
                    GpuStream stream = gpu.createStream();
                    source.buffer().copyFrom(MemorySegment.ofArray(new long[] {10 + gin.rank()}));
                    assertThat(dest.isMapped(1 - gin.rank())).isFalse();
                    stream.launch(send, 1, 1, kernels.createContext(), dest, source, 1 - gin.rank());
                    stream.synchronize();
                    assertThat(wordsOf(dest.buffer())).containsOnly(11 - gin.rank());
                });
            }
        }
    }
}
