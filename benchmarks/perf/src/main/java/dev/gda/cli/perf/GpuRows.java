package dev.gda.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Settings;
import dev.gda.cli.perf.timing.Bench;
import dev.gda.cli.perf.timing.Participants;
import dev.gda.cli.perf.timing.Unit;
import dev.gda.cli.perf.timing.Workload;
import dev.gda.gin.Gin;
import dev.gda.gin.GpuContext;
import dev.gda.gin.GpuGin;
import dev.gda.gin.GpuWindow;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuProgram;
import dev.gda.gpu.GpuStream;
import dev.gda.gpu.Kernel;
import dev.gda.gpu.PinnedMemory;
import dev.gda.job.Job;
import dev.gda.sim.Simulation;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.function.LongConsumer;

/** Puts from the kernels of rank 0 to rank 1, which are threads on one GPU. Every word that was put is checked. */
final class GpuRows implements GpuFamily {
    private static final long LARGE = 64 * Bench.MIB;
    private static final long WORDS = LARGE / Long.BYTES;
    private static final long SIGNALLED_WORDS = 512;
    private static final int RATE_THREADS = 128;
    private static final int COPY_BLOCKS = 4096;
    private static final int COPY_THREADS = 256;
    private static final long PATIENCE_NANOS = 20_000_000_000L;
    private static final VarHandle WORD = JAVA_LONG.varHandle().withInvokeExactBehavior();

    @Override
    public String name() {
        return "gpu";
    }

    @Override
    public List<String> tests() {
        return List.of(
                "gpu_memcpy_bw",
                "gpu_put_bw",
                "gpu_mapped_rate",
                "gpu_mapped_lat",
                "gpu_proxy_rate_8",
                "gpu_proxy_rate_132",
                "gpu_round_trip",
                "gpu_proxy_lat",
                "gpu_proxy_bw",
                "gpu_proxy_signal_lat",
                "gpu_sim_bw",
                "gpu_sim_signal_lat");
    }

    @Override
    public void run(List<String> wanted) {
        Bench bench = new Bench(Participants.ALONE, wanted);
        try (Gpu gpu = Gpu.open(0)) {
            GpuProgram program = gpu.compile(GpuFamily.source("perf.cu"), "-DWORDS=" + WORDS + "ull");
            Settings neighbours =
                    Settings.builder().provider("shm").proxy(false).build();
            onRank0(bench, gpu, program, _ -> neighbours, Sender::mappedRows);
            onRank0(bench, gpu, program, _ -> neighbours.toBuilder().proxy(true).build(), Sender::proxyRows);
            if (wanted.stream().anyMatch(test -> test.startsWith("gpu_sim_"))) {
                onRank0(bench, gpu, program, GpuRows::onSimulatedHost, Sender::simulatedRows);
            }
        }
    }

    /** Two hosts with a simulated NIC of 400 Gb/s and 2 microseconds each. Its family makes no difference. */
    private static Settings onSimulatedHost(int rank) {
        return Simulation.of(List.of(Simulation.Family.values()).getFirst())
                .rate(400)
                .latency(Duration.ofNanos(2000))
                .settings()
                .toBuilder()
                .set("host", "host" + rank)
                .build();
    }

    private static void onRank0(
            Bench bench, Gpu gpu, GpuProgram program, IntFunction<Settings> settings, Consumer<Sender> rows) {
        Map<Integer, Windows> windows = new ConcurrentHashMap<>();
        Job.launch(2, settings, job -> {
            try (Gin gin = Gin.open(job.world())) {
                GpuGin kernels = GpuGin.open(gin, gpu);
                Windows own = new Windows(
                        kernels.allocate(LARGE),
                        kernels.allocate(LARGE),
                        kernels.map(gin.allocate(job.settings().get(Settings.PROXY) ? LARGE : 0)),
                        kernels.createContext());
                windows.put(gin.rank(), own);
                gin.group().barrier();
                if (gin.rank() == 0) {
                    Windows target = Objects.requireNonNull(windows.get(1));
                    rows.accept(new Sender(bench, gpu, program, gpu.createStream(), own.context, own, target));
                }
                gin.group().barrier();
            }
        });
    }

    private record Windows(GpuWindow source, GpuWindow dest, GpuWindow host, GpuContext context) {}

    private record Sender(
            Bench bench,
            Gpu gpu,
            GpuProgram program,
            GpuStream stream,
            GpuContext context,
            Windows own,
            Windows target) {
        void mappedRows() {
            Kernel putLarge = program.kernel("putLarge");
            large("gpu_memcpy_bw", count -> {
                for (long i = 0; i < count; i++) {
                    stream.copy(target.dest.buffer(), own.source.buffer());
                }
            });
            large("gpu_put_bw", count -> {
                for (long i = 0; i < count; i++) {
                    stream.launch(putLarge, COPY_BLOCKS, COPY_THREADS, context, own.dest, own.source);
                }
            });
            small("gpu_mapped_rate", "putMany", 132, RATE_THREADS, own.dest, this::verifyOnGpu);
            small("gpu_mapped_lat", "putAndQuiet", 1, 1, own.dest, this::verifyOnGpu);
        }

        void proxyRows() {
            small("gpu_proxy_rate_8", "putMany", 8, RATE_THREADS, own.host, this::verifyOnHost);
            small("gpu_proxy_rate_132", "putMany", 132, RATE_THREADS, own.host, this::verifyOnHost);
            roundTrip();
            small("gpu_proxy_lat", "putAndQuiet", 1, 1, own.host, this::verifyOnHost);
            queuePairRows("gpu_proxy_");
        }

        void simulatedRows() {
            queuePairRows("gpu_sim_");
        }

        private void queuePairRows(String prefix) {
            Kernel kernel = program.kernel("putLargeAndQuiet");
            large(prefix + "bw", count -> stream.launch(kernel, 1, 1, context, own.dest, own.source, count));
            pingPong(prefix + "signal_lat");
        }

        /** Half of a round trip, from one kernel to another. */
        private void pingPong(String test) {
            Kernel kernel = program.kernel("pingPong");
            AtomicLong signals = new AtomicLong();
            try (GpuStream other = gpu.createStream()) {
                LongConsumer run = count -> {
                    long before = signals.getAndAdd(count);
                    other.launch(
                            kernel, 1, 1, target.context, target.dest, target.source, SIGNALLED_WORDS, before, count);
                    stream.launch(kernel, 1, 1, context, own.dest, own.source, SIGNALLED_WORDS, before, count);
                    stream.synchronize();
                    other.synchronize();
                };
                Workload work = new Workload(
                        test, () -> fillSource(SIGNALLED_WORDS), run, _ -> verify(own.dest, SIGNALLED_WORDS));
                bench.measure(work, SIGNALLED_WORDS * Long.BYTES, 2, Unit.NS);
            }
        }

        private void fillSource(long words) {
            stream.launch(program.kernel("fill"), blocksFor(words), COPY_THREADS, own.source.buffer(), seed(), words);
            stream.synchronize();
        }

        private void large(String test, LongConsumer start) {
            LongConsumer run = start.andThen(_ -> stream.synchronize());
            bench.measure(
                    new Workload(test, () -> fillSource(WORDS), run, _ -> verifyOnGpu(WORDS)), LARGE, LARGE, Unit.GBS);
        }

        private void small(String test, String name, int blocks, int threads, GpuWindow dest, LongConsumer verify) {
            Kernel kernel = program.kernel(name);
            int puts = blocks * threads;
            LongConsumer run = count -> {
                stream.launch(kernel, blocks, threads, context, dest, seed(), count);
                stream.synchronize();
            };
            Workload work = new Workload(test, () -> {}, run, count -> verify.accept(Math.min(count * puts, WORDS)));
            bench.measure(work, Long.BYTES, puts, puts == 1 ? Unit.NS : Unit.MOPS);
        }

        private void roundTrip() {
            Kernel kernel = program.kernel("roundTrip");
            try (PinnedMemory out = gpu.allocatePinned(Long.BYTES);
                    PinnedMemory back = gpu.allocatePinned(Long.BYTES)) {
                Runnable prepare =
                        () -> List.of(out, back).forEach(word -> word.segment().fill((byte) 0));
                LongConsumer run = count -> {
                    stream.launch(kernel, 1, 1, out, back, count);
                    echo(out.segment(), back.segment(), count);
                    stream.synchronize();
                };
                LongConsumer check = count -> Bench.verify(out.segment().get(JAVA_LONG, 0), count);
                bench.measure(new Workload("gpu_round_trip", prepare, run, check), Long.BYTES, 1, Unit.NS);
            }
        }

        private static void echo(MemorySegment in, MemorySegment back, long count) {
            long start = System.nanoTime();
            for (long seen = 0, spins = 1; seen < count; spins++) {
                long word = (long) WORD.getAcquire(in, 0L);
                if (word != seen) {
                    WORD.setRelease(back, 0L, word);
                    seen = word;
                } else if (spins % (1 << 24) == 0 && System.nanoTime() - start > PATIENCE_NANOS) {
                    WORD.setRelease(back, 0L, Long.MAX_VALUE);
                    throw new IllegalStateException("The kernel has stopped answering after " + seen + " round trips");
                }
            }
        }

        private void verifyOnGpu(long words) {
            verify(target.dest, words);
        }

        private void verify(GpuWindow window, long words) {
            try (GpuBuffer wrong = gpu.allocate(Long.BYTES)) {
                stream.launch(
                        program.kernel("verify"),
                        blocksFor(words),
                        COPY_THREADS,
                        window.buffer(),
                        seed(),
                        words,
                        wrong);
                stream.synchronize();
                long[] found = new long[1];
                wrong.copyTo(MemorySegment.ofArray(found));
                Bench.verify(found[0], 0);
            }
        }

        private void verifyOnHost(long words) {
            MemorySegment memory = target.host.window().segment();
            for (long index = 0; index < words; index++) {
                Bench.verify(memory.getAtIndex(JAVA_LONG, index), seed() + index);
            }
        }

        private static int blocksFor(long words) {
            return Math.clamp(words / COPY_THREADS, 1, 1024);
        }

        private long seed() {
            return bench.word(0, 0);
        }
    }
}
