package dev.gda.it.gpu;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.api.spi.CopyQueue;
import dev.gda.api.spi.GpuSharing;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuStream;
import dev.gda.gpu.Kernel;
import dev.gda.gpu.PinnedMemory;
import dev.gda.mux.Providers;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.ServiceLoader;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The copy kernel, behind shm and behind a simulated NIC that keeps time. */
class GpuCopiesTest extends WithGpu {
    private static final int SIZE = 600_000;
    private static final String TIMED = "sim-mlx5";
    private static final String KERNELS = """
            #include <gda/platform.h>
            // Takes all the room that it gets, and waits for a word.
            extern "C" __global__ void __launch_bounds__(1024) hog(const gda::u64* word, gda::u64* arrived) {
                if (threadIdx.x == 0) {
                    gda::storeRelaxed(arrived + blockIdx.x, gda::u64(1));
                    while (gda::loadAcquire(word) == 0) gda::backOff();
                }
                __syncthreads();
            }
            """;

    GpuCopiesTest() {
        super(KERNELS, true);
    }

    /** The stand-in is so small that it would get no copy kernel. */
    @BeforeAll
    static void chooseTheKernel() {
        System.setProperty("gda.gpu.copy.blocks", "2");
    }

    @AfterAll
    static void forgetTheChoice() {
        System.clearProperty("gda.gpu.copy.blocks");
    }

    @ParameterizedTest
    @ValueSource(strings = {"shm", TIMED})
    void overlappingPutsAndGetsTakeEffectInOrder(String provider) {
        try (Ends ends = new Ends(settings(provider))) {
            SplittableRandom random = new SplittableRandom(1);
            MemorySegment model = MemorySegment.ofArray(new byte[SIZE]);
            for (int put = 0; put < 60; put++) {
                int bytes = put == 0 ? SIZE - 9 : 1 + random.nextInt(1 << random.nextInt(16));
                int from = random.nextInt(SIZE - bytes);
                int to = random.nextInt(Math.min(SIZE - bytes, 20_000));
                ends.put(from, to, bytes);
                MemorySegment.copy(ends.pattern, from, model, to, bytes);
                // Up to 8 bytes go to the kernel, and more to the driver.
                byte[] inline = new byte[1 + random.nextInt(10)];
                random.nextBytes(inline);
                ends.queue.putInline(
                        MemorySegment.ofArray(inline),
                        0,
                        ends.remote.address() + to,
                        ends.remote.key(),
                        inline.length,
                        0);
                MemorySegment.copy(inline, 0, model, JAVA_BYTE, to, inline.length);
            }
            for (int at = 0; at < SIZE; at += SIZE / 2) {
                ends.queue.get(
                        ends.local.address() + at,
                        ends.local.key(),
                        ends.remote.address() + at,
                        ends.remote.key(),
                        SIZE / 2,
                        0);
            }
            ends.queue.quiet();
            assertThat(bytesOf(ends.target).mismatch(model)).isEqualTo(-1);
            assertThat(bytesOf(ends.source).mismatch(model)).isEqualTo(-1);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"shm", TIMED})
    void aSignalFollowsItsDataThoughThePosterNeverPolls(String provider) {
        try (Ends ends = new Ends(settings(provider))) {
            Region flag = ends.other.allocate(Long.BYTES);
            RemoteRegion signal = ends.own.importRegion(flag.descriptor());
            ends.put(0, 0, SIZE);
            ends.queue.atomicAdd(signal.address(), signal.key(), 1, Post.FENCE);
            long start = System.nanoTime();
            while ((long) JAVA_LONG.varHandle().getAcquire(flag.segment(), 0L) == 0) {
                assertThat(System.nanoTime() - start).isLessThan(Eventually.PATIENCE.toNanos());
            }
            assertThat(bytesOf(ends.target).mismatch(ends.pattern)).isEqualTo(-1);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"shm", TIMED})
    void aBadPutFailsInItsTurnAndStopsThoseBehindIt(String provider) {
        try (Ends ends = new Ends(settings(provider))) {
            PostFailedException failure = catchThrowableOfType(PostFailedException.class, () -> {
                ends.put(0, 0, SIZE / 2);
                ends.put(0, SIZE - 8, 16);
                ends.put(SIZE / 2, SIZE / 2, SIZE / 2);
                ends.queue.quiet();
            });
            assertThat(failure.status()).isEqualTo(Status.REMOTE_ACCESS);
            MemorySegment expected = MemorySegment.ofArray(new byte[SIZE]).copyFrom(ends.pattern.asSlice(0, SIZE / 2));
            assertThat(bytesOf(ends.target).mismatch(expected)).isEqualTo(-1);
        }
    }

    @ParameterizedTest
    @FullMatrixOnly
    @ValueSource(strings = {"shm", TIMED})
    void nothingLandsOnceEitherEndHasClosed(String provider) throws InterruptedException {
        for (boolean targetCloses : new boolean[] {true, false}) {
            try (Ends ends = new Ends(settings(provider))) {
                for (int put = 0; put < 20; put++) {
                    ends.put(0, 0, SIZE);
                }
                Thread.sleep(1);
                (targetCloses ? (Runnable) ends.exposed::close : (Runnable) ends.queue::close).run();
                ends.target.fill((byte) 0);
                Thread.sleep(20);
                assertThat(wordsOf(ends.target)).containsOnly(0);
            }
        }
    }

    /** The copies are the pipeline's and the atomics the worker thread's, so the queue changes hands all the time. */
    @Test
    @FullMatrixOnly
    void copiesAndAtomicsInTurnTakeEffectOnce() {
        try (Ends ends = new Ends(settings("shm"))) {
            for (int turn = 0; turn < 300; turn++) {
                ends.put(turn * 8L, 8, 8);
                ends.queue.quiet();
                assertThat(ends.queue.atomicFetchAdd(ends.remote.address(), ends.remote.key(), 1, 0))
                        .isEqualTo(turn);
            }
            assertThat(wordsOf(ends.target.slice(0, 16))).containsExactly(300, ends.pattern.getAtIndex(JAVA_LONG, 299));
        }
    }

    @Test
    void aTimedNicAppliesAtomicsAndReadsWordsOnTheGpu() {
        try (Ends ends = new Ends(settings(TIMED))) {
            long word = ends.remote.address() + 64;
            ends.queue.putLong(40, word, ends.remote.key(), 0);
            assertThat(ends.queue.atomicFetchAdd(word, ends.remote.key(), 2, 0)).isEqualTo(40);
            assertThat(ends.queue.atomicCompareSwap(word, ends.remote.key(), 41, 7, 0))
                    .isEqualTo(42);
            assertThat(ends.queue.atomicCompareSwap(word, ends.remote.key(), 42, 9, 0))
                    .isEqualTo(42);
            Region result = ends.own.allocate(Long.BYTES);
            ends.queue.get(result.address(), result.key(), word, ends.remote.key(), Long.BYTES, 0);
            ends.queue.quiet();
            assertThat(result.segment().get(JAVA_LONG, 0)).isEqualTo(9);
        }
    }

    @Test
    void heldWritesAreOvertakenByAtomicsAndPushedHomeByARead() {
        boolean overtaken = false;
        // They land by themselves after a while, which a busy machine may take to look.
        for (int attempt = 0; attempt < 20 && !overtaken; attempt++) {
            try (Ends ends = new Ends(settings("sim-mlx5").set("sim.gpu.held", "true"))) {
                ends.put(8, 8, 64);
                ends.queue.atomicAdd(ends.remote.address(), ends.remote.key(), 1, Post.FENCE);
                ends.queue.quiet();
                long[] seen = wordsOf(ends.target.slice(0, 16));
                overtaken = seen[0] == 1 && seen[1] == 0;
                ends.queue.get(ends.local.address(), ends.local.key(), ends.remote.address(), ends.remote.key(), 8, 0);
                ends.queue.quiet();
                assertThat(bytesOf(ends.target.slice(8, 64)).mismatch(ends.pattern.asSlice(8, 64)))
                        .isEqualTo(-1);
            }
        }
        assertThat(overtaken).isTrue();
    }

    /** The long copy has long pieces, and the short ones take the express track. */
    @Test
    @FullMatrixOnly
    void shortCopiesBehindAFenceWaitForALongOne() {
        long[] words = new SplittableRandom(3).longs((2 << 20) + 1).toArray();
        long bytes = (long) words.length * Long.BYTES;
        GpuBuffer buffer = gpu.allocate(2 * bytes + 64);
        buffer.slice(0, bytes).copyFrom(MemorySegment.ofArray(words));
        try (GpuSharing.Shared memory = share(buffer)) {
            CopyQueue queue = memory.newQueue();
            queue.copy(memory, bytes, memory, 0, bytes);
            queue.fence();
            queue.copy(memory, 2 * bytes, memory, 2 * bytes - 64, 64);
            queue.await();
        }
        assertThat(bytesOf(buffer.slice(bytes, bytes)).mismatch(MemorySegment.ofArray(words)))
                .isEqualTo(-1);
        assertThat(wordsOf(buffer.slice(2 * bytes, 64)))
                .isEqualTo(Arrays.copyOfRange(words, words.length - 8, words.length));
    }

    @Test
    @FullMatrixOnly
    void valuesOutliveTheSlotsOfTheirTasks() {
        GpuBuffer word = gpu.allocate(Long.BYTES);
        try (GpuSharing.Shared memory = share(word)) {
            CopyQueue queue = memory.newQueue();
            assertThat(queue.reaches(memory)).isTrue();
            long[] old = new long[5000];
            for (int i = 0; i < old.length; i++) {
                queue.fetchAdd(memory, 0, 1, MemorySegment.ofArray(old).asSlice((long) i * Long.BYTES));
            }
            queue.await();
            assertThat(old).doesNotHaveDuplicates().contains(0, old.length - 1);
        }
    }

    /** Together they go round the slots, so each also frees those of the others. */
    @Test
    @FullMatrixOnly
    void threadsAddTasksSideBySideAndKeepTheirOwnOrder() {
        int threads = 4;
        int each = 1100;
        GpuBuffer words = gpu.allocate((long) threads * Long.BYTES);
        try (GpuSharing.Shared memory = share(words);
                ExecutorService pool = Executors.newFixedThreadPool(threads)) {
            List<CompletableFuture<long[]>> found = IntStream.range(0, threads)
                    .mapToObj(thread -> CompletableFuture.supplyAsync(
                            () -> {
                                CopyQueue queue = memory.newQueue();
                                long[] old = new long[each];
                                for (int i = 0; i < each; i++) {
                                    MemorySegment into =
                                            MemorySegment.ofArray(old).asSlice((long) i * Long.BYTES);
                                    queue.fence();
                                    queue.fetchAdd(memory, (long) thread * Long.BYTES, 1, into);
                                }
                                queue.await();
                                return old;
                            },
                            pool))
                    .toList();
            found.forEach(old ->
                    assertThat(old.join()).isEqualTo(LongStream.range(0, each).toArray()));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"shm", TIMED})
    void aKernelThatFillsTheGpuStillGetsItsCopies(String provider) {
        try (Ends ends = new Ends(settings(provider));
                GpuStream stream = gpu.createStream()) {
            fillTheGpuUntil(ends.target.slice(SIZE - 8, 8), stream);
            ends.put(0, 0, SIZE - 8);
            ends.queue.putLong(1, ends.remote.address() + SIZE - 8, ends.remote.key(), 0);
            ends.queue.quiet();
            stream.synchronize();
            assertThat(bytesOf(ends.target).mismatch(ends.pattern)).isEqualTo(SIZE - 8);

            // The kernel takes over again, and is in step with what the host did in its place.
            ends.put(0, 0, SIZE);
            ends.put(8, 0, 8);
            ends.queue.quiet();
            assertThat(wordsOf(ends.target.slice(0, 8))[0]).isEqualTo(wordsOf(ends.source.slice(8, 8))[0]);
        }
    }

    @Test
    @FullMatrixOnly
    void theHostStepsInForTasksLongerThanItsStage() {
        long[] words =
                new SplittableRandom(4).longs(1, Long.MAX_VALUE).limit(1 << 20).toArray();
        long bytes = (long) words.length * Long.BYTES;
        GpuBuffer buffer = gpu.allocate(2 * bytes);
        buffer.slice(0, bytes).copyFrom(MemorySegment.ofArray(words));
        try (GpuSharing.Shared memory = share(buffer);
                GpuStream stream = gpu.createStream()) {
            fillTheGpuUntil(buffer.slice(2 * bytes - 8, 8), stream);
            CopyQueue queue = memory.newQueue();
            queue.copy(memory, bytes, memory, 0, bytes);
            queue.await();
            stream.synchronize();
        }
        assertThat(bytesOf(buffer.slice(bytes, bytes)).mismatch(MemorySegment.ofArray(words)))
                .isEqualTo(-1);
    }

    /** Returns once a kernel has all the room, which it keeps while the word is 0. */
    private void fillTheGpuUntil(GpuBuffer word, GpuStream stream) {
        Kernel hog = program.kernel("hog");
        int threads = driver == null ? 1024 : 1;
        int blocks = hog.residentBlocks(threads);
        PinnedMemory arrived = gpu.allocatePinned((long) blocks * Long.BYTES);
        stream.launch(hog, blocks, threads, word, arrived);
        for (int block = 0; block < blocks; ) {
            block += (int) (long) JAVA_LONG.varHandle().getAcquire(arrived.segment(), (long) block * Long.BYTES);
        }
    }

    private static GpuSharing.Shared share(GpuBuffer buffer) {
        return ServiceLoader.load(GpuSharing.class).findFirst().orElseThrow().open(buffer.memory());
    }

    private static MemorySegment bytesOf(GpuBuffer buffer) {
        return MemorySegment.ofArray(wordsOf(buffer));
    }

    /** A random source and a zeroed target on the GPU, with a queue pair between them. */
    private final class Ends implements AutoCloseable {
        final MemorySegment pattern = MemorySegment.ofArray(
                new SplittableRandom(2).longs(SIZE / Long.BYTES).toArray());
        final GpuBuffer source = gpu.allocate(SIZE);
        final GpuBuffer target = gpu.allocate(SIZE);
        final Device own;
        final Device other;
        final Region local;
        final Region exposed;
        final RemoteRegion remote;
        final QueuePair queue;

        Ends(Settings.Builder chosen) {
            Settings settings = chosen.set("sim.rate", "400").build();
            source.copyFrom(pattern);
            own = Providers.load().open(settings);
            other = Providers.load().open(settings);
            local = own.register(source.memory(), Access.ALL);
            exposed = other.register(target.memory(), Access.ALL);
            remote = own.importRegion(exposed.descriptor());
            queue = own.createQueuePair();
            QueuePair responder = other.createQueuePair();
            queue.connect(responder.endpoint());
            responder.connect(queue.endpoint());
        }

        void put(long from, long to, long bytes) {
            queue.put(local.address() + from, local.key(), remote.address() + to, remote.key(), bytes, Post.DEFAULT);
        }

        @Override
        public void close() {
            own.close();
            other.close();
        }
    }
}
