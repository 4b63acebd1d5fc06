package dev.gda.it.gpu;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Settings;
import dev.gda.gin.ContextOptions;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.GpuContext;
import dev.gda.gin.GpuGin;
import dev.gda.gin.GpuWindow;
import dev.gda.gin.Window;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuStream;
import dev.gda.shmem.GpuShmem;
import dev.gda.shmem.Shmem;
import dev.gda.sim.Simulation;
import dev.gda.sim.Traffic;
import dev.gda.testing.Eventually;
import dev.gda.testing.FakeGpu;
import dev.gda.testing.FullMatrixOnly;
import java.lang.foreign.MemorySegment;
import java.util.UUID;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Between two ranks behind NICs that keep writes out of GPU memory until something flushes them. */
class GpuOrderTest extends WithGpu {
    private static final String SOURCE = """
            #include <gda/gin.h>
            #include <gda/shmem.h>
            using gda::u64;
            // Words 0 to 7 are the source, 8 to 15 take it, and 16 is a flag. Rank 1 says what it then sees.
            extern "C" __global__ void byGin(gda::Gin gin, gda::Window w, int how, u64* seen) {
                if (gin.rank() == 0) {
                    if (how == 0) gin.put(1, w, 64, w, 0, 64, 0);
                    if (how == 1) gin.put(1, w, 64, w, 0, 64), gin.signal(1, w, 128);
                    return;
                }
                if (how == 0) gin.waitSignal(0, 1);
                if (how == 1) gin.waitSignal(w, 128, 1);
                if (how == 2) gin.get(0, w, 64, w, 0, 64), gin.flush();
                *seen = gda::loadAcquire((u64*) w.local() + 15);
            }
            extern "C" __global__ void byShmem(gda::Shmem shmem, u64* words, int how, u64* seen) {
                if (shmem.myPe() == 0) {
                    if (how == 0) shmem.putSignalNbi(words + 8, words, 64, words + 16, 1, gda::SignalOp::SET, 1);
                    if (how == 1) shmem.putNbi(words + 8, words, 64, 1), shmem.fence(), shmem.putValue(words + 16, 1, 1);
                    return;
                }
                how == 2 ? shmem.get(words + 8, words, 64, 0) : shmem.waitUntil(words + 16, gda::Compare::EQ, 1);
                *seen = gda::loadAcquire(words + 15);
            }
            extern "C" __global__ void overwrite(gda::Shmem shmem, u64* words, int count) {
                for (int i = 0; i < count; i++) {
                    shmem.putNbi(words + 16 + 8 * i, words, 64, 1), shmem.fence(), shmem.putNbi(words + 16 + 8 * i, words + 8, 64, 1);
                }
                shmem.quiet();
            }
            extern "C" __global__ void deferred(gda::Gin gin, gda::Window w, int count) {
                auto alone = gin.with<gda::DEFER_DOORBELL | gda::NOT_THREAD_SAFE>();
                for (int i = 0; i < count; i++) {
                    i % 3 == 0 ? gin.with<gda::COMPLETION_FOR_EACH>().putValue(1, w, 8 * i, i + 1) : alone.putValue(1, w, 8 * i, i + 1);
                }
                alone.signal(1, 0);
                gin.ringDoorbells();
            }
            // Completions pile up during the pause.
            extern "C" __global__ void many(gda::Gin gin, gda::Window w, int count, u64* counted) {
                for (int i = 0; i < count; i++) {
                    gin.put(1, w, 8 * i, w, 8 * i, 8, i % 2 == 0 ? 0 : gda::NONE, 1, i % 3 == 0 ? 0 : gda::NONE);
                    for (u64 start = gda::nanos(); i % 100 == 99 && gda::nanos() - start < 20000000;) gda::relax();
                }
                gin.quiet();
                *counted = gin.readCounter(0);
            }
            """;

    GpuOrderTest() {
        super(SOURCE, true);
    }

    @ParameterizedTest
    @CsvSource({"proxy,auto", "direct,auto", "proxy,emulated"})
    @FullMatrixOnly
    void aKernelSeesNoSignalOrGetBeforeItsData(String posting, String atomics) {
        Settings settings =
                unordered().set("gpu.posting", posting).set("atomics", atomics).build();
        for (int how = 0; how < 3; how++) {
            assertThat(seenByGin(settings, how)).as("gin, case " + how).isEqualTo(7);
            int which = how;
            Shmem.launch(2, settings, shmem -> {
                GpuShmem heap = GpuShmem.open(shmem, gpu, 256);
                GpuBuffer words = heap.malloc(17 * Long.BYTES);
                GpuBuffer seen = gpu.allocate(Long.BYTES);
                words.slice(56, 8).copyFrom(MemorySegment.ofArray(new long[] {7}));
                GpuStream stream = gpu.createStream();
                shmem.barrierAll();
                stream.launch(program.kernel("byShmem"), 1, 1, heap, words, which, seen);
                stream.synchronize();
                shmem.barrierAll();
                assertThat(wordsOf(seen)).as("shmem, case " + which).containsOnly(7L * shmem.myPe());
            });
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void norDoesTheHost(boolean threadSafe) {
        Gin.launch(2, unordered().build(), gin -> {
            GpuWindow onGpu = GpuGin.open(gin, gpu).allocate(192);
            Window window = onGpu.window();
            GinContext context = gin.createContext(ContextOptions.DEFAULT.withThreadSafe(threadSafe));
            onGpu.buffer().slice(0, 64).fill((byte) -1);
            gin.group().barrier();
            if (gin.rank() == 0) {
                context.put(1, window, 64, window, 0, 64);
                context.signal(1, 0, 1, GinContext.DEFAULT);
            } else {
                context.waitSignal(0, 1);
                assertThat(wordsOf(onGpu.buffer().slice(64, 64))).containsOnly(-1);
                context.get(0, window, 128, window, 0, 64);
                context.flush();
                assertThat(wordsOf(onGpu.buffer().slice(128, 64))).containsOnly(-1);
            }
            gin.group().barrier();
        });
    }

    @ParameterizedTest
    @ValueSource(strings = {"proxy", "direct"})
    void onAGpuThatOrdersWritesAPutWithASignalReadsNothingBack(String posting) {
        long[] bytes = new long[2];
        for (int flushes = 0; flushes < 2; flushes++) {
            String label = UUID.randomUUID().toString();
            Settings settings = settings("sim-mlx5")
                    .set("gpu.posting", posting)
                    .set("gpu.flush", String.valueOf(flushes == 1))
                    .set("sim.label", label)
                    .build();
            assertThat(seenByGin(settings, 0)).isEqualTo(7);
            bytes[flushes] = bytesOf(label);
        }
        assertThat(bytes[1] - bytes[0]).as("what the flush adds").isEqualTo(Long.BYTES);
    }

    @Test
    void theHostPushesASignalOnTheGpuHomeBeforeOneInHostMemoryVouchesForIt() {
        String label = UUID.randomUUID().toString();
        Gin.launch(2, settings("sim-mlx5").set("sim.label", label).build(), gin -> {
            Window window = GpuGin.open(gin, gpu).allocate(Long.BYTES).window();
            GinContext context = gin.createContext();
            if (gin.rank() == 0) {
                long before = bytesOf(label);
                context.signal(1, 0, 1, GinContext.DEFAULT);
                context.quiet();
                long ofSignal = bytesOf(label) - before;
                context.signal(1, window, 0, 1, GinContext.DEFAULT);
                context.signal(1, window, 0, 1, GinContext.DEFAULT);
                context.signal(1, 0, 1, GinContext.DEFAULT);
                context.quiet();
                assertThat(bytesOf(label) - before - 4 * ofSignal)
                        .as("one read of a byte, and none between the two on the GPU")
                        .isOne();
            }
            gin.group().barrier();
        });
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theHostReadsNothingBackBeforeASignalOnTheSameGpu(boolean threadSafe) {
        String label = UUID.randomUUID().toString();
        Gin.launch(2, settings("sim-mlx5").set("sim.label", label).build(), gin -> {
            GpuGin kernels = GpuGin.open(gin, gpu);
            GpuWindow data = kernels.allocate(128);
            GpuWindow signals = kernels.allocate(Long.BYTES);
            GinContext context = gin.createContext(ContextOptions.DEFAULT.withThreadSafe(threadSafe));
            data.buffer().slice(0, 64).fill((byte) -1);
            gin.group().barrier();
            if (gin.rank() == 0) {
                long before = bytesOf(label);
                for (int round = 0; round < 10; round++) {
                    context.put(1, data.window(), 64, data.window(), 0, 64);
                    context.signal(1, signals.window(), 0, 1, GinContext.DEFAULT);
                }
                context.quiet();
                assertThat(bytesOf(label) - before)
                        .as("ten puts and signals, and the byte that quiet reads")
                        .isEqualTo(10 * (64 + Long.BYTES) + 1);
            } else {
                Eventually.await("a signal", () -> wordsOf(signals.buffer())[0] > 0);
                assertThat(wordsOf(data.buffer())).containsOnly(-1);
            }
            gin.group().barrier();
        });
    }

    @Test
    void aKernelsPutDoesNotOvertakeAFenceThoughTheNicCouldRelaxIt() {
        int count = 16;
        Shmem.launch(2, settings("sim-mlx5").build(), shmem -> {
            GpuShmem heap = GpuShmem.open(shmem, gpu, 4096);
            GpuBuffer words = heap.malloc(128 + 64 * count);
            words.slice(64, 64).fill((byte) -1);
            GpuStream stream = gpu.createStream();
            shmem.barrierAll();
            if (shmem.myPe() == 0) {
                stream.launch(program.kernel("overwrite"), 1, 1, heap, words, count);
                stream.synchronize();
            }
            shmem.barrierAll();
            if (shmem.myPe() == 1) {
                assertThat(wordsOf(words.slice(128, 64 * count))).containsOnly(-1);
            }
        });
    }

    @Test
    void eachThreadsSignalFollowsItsDataWhileOthersPush() {
        int threads = 4;
        int rounds = 25;
        Gin.launch(2, unordered().build(), gin -> {
            GpuWindow onGpu = GpuGin.open(gin, gpu).allocate(16L * (threads * rounds + 1));
            GinContext context = gin.createContext(ContextOptions.DEFAULT.withThreadSafe(true));
            onGpu.buffer().slice(0, 16).fill((byte) -1);
            gin.group().barrier();
            try (ExecutorService pool = Executors.newFixedThreadPool(threads)) {
                for (Future<?> done : IntStream.range(0, threads)
                        .mapToObj(thread -> pool.submit(() -> {
                            for (int round = 0; round < rounds; round++) {
                                long at = 16L * (1 + thread * rounds + round);
                                if (gin.rank() == 0) {
                                    context.put(1, onGpu.window(), at, onGpu.window(), 0, 16);
                                    context.signal(1, thread, 1, GinContext.DEFAULT);
                                } else {
                                    context.waitSignal(thread, round + 1);
                                    assertThat(wordsOf(onGpu.buffer().slice(at, 16)))
                                            .containsOnly(-1);
                                }
                            }
                        }))
                        .toList()) {
                    done.get();
                }
            }
            gin.group().barrier();
        });
    }

    @ParameterizedTest
    @CsvSource({"sim-mlx5,direct", "sim-bnxt,direct", "sim-ionic,direct", "sim-mlx5,proxy"})
    @FullMatrixOnly
    void deferredPostsOutlastASmallRing(String provider, String posting) {
        Gin.launch(2, settings(provider).set("gpu.posting", posting).build(), gin -> {
            GpuGin kernels = GpuGin.open(gin, gpu);
            GpuWindow window = kernels.allocate(8 * 51);
            GpuContext context = kernels.createContext(ContextOptions.DEFAULT.withDepth(2));
            if (gin.rank() == 0) {
                GpuStream stream = gpu.createStream();
                stream.launch(program.kernel("deferred"), 1, 1, context, window, 51);
                stream.synchronize();
            } else {
                Eventually.await("the signal", () -> context.readSignal(0) == 1);
                assertThat(wordsOf(window.buffer()))
                        .isEqualTo(LongStream.rangeClosed(1, 51).toArray());
            }
            gin.group().barrier();
        });
    }

    @ParameterizedTest
    @ValueSource(strings = {"sim-mlx5", "sim-bnxt", "sim-ionic"})
    @FullMatrixOnly
    void aPileOfCompletionsIsCountedExactly(String provider) {
        Gin.launch(2, settings(provider).set("gpu.posting", "direct").build(), gin -> {
            GpuGin kernels = GpuGin.open(gin, gpu);
            GpuWindow window = kernels.allocate(8 * 600);
            GpuContext context = kernels.createContext();
            if (gin.rank() == 0) {
                GpuBuffer counted = gpu.allocate(Long.BYTES);
                GpuStream stream = gpu.createStream();
                window.buffer().fill((byte) -1);
                stream.launch(program.kernel("many"), 1, 1, context, window, 600, counted);
                stream.synchronize();
                assertThat(wordsOf(counted)).containsOnly(200);
            }
            gin.group().barrier();
            assertThat(wordsOf(window.buffer())).containsOnly(-1);
            assertThat(context.readSignal(0)).isEqualTo(300L * gin.rank());
        });
    }

    private static long bytesOf(String label) {
        return Simulation.traffic().stream()
                .filter(path -> path.label().equals(label))
                .mapToLong(Traffic::bytes)
                .sum();
    }

    /** The stand-in says so itself. A real GPU that orders writes must be told. */
    private Settings.Builder unordered() {
        if (driver != null) {
            driver.with(FakeGpu.Trait.UNORDERED_WRITES);
        }
        return settings("sim-mlx5").set("sim.gpu.held", "on").set("gpu.flush", String.valueOf(driver == null));
    }

    private long seenByGin(Settings settings, int how) {
        AtomicLong found = new AtomicLong();
        Gin.launch(2, settings, gin -> {
            GpuGin kernels = GpuGin.open(gin, gpu);
            GpuWindow window = kernels.allocate(17 * Long.BYTES);
            GpuContext context = kernels.createContext();
            GpuBuffer seen = gpu.allocate(Long.BYTES);
            window.buffer().slice(56, 8).copyFrom(MemorySegment.ofArray(new long[] {7}));
            GpuStream stream = gpu.createStream();
            gin.group().barrier();
            stream.launch(program.kernel("byGin"), 1, 1, context, window, how, seen);
            stream.synchronize();
            gin.group().barrier();
            found.addAndGet(wordsOf(seen)[0]);
        });
        return found.get();
    }
}
