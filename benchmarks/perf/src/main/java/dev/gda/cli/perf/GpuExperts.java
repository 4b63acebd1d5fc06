package dev.gda.cli.perf;

import dev.gda.api.Settings;
import dev.gda.cli.perf.row.Row;
import dev.gda.cli.perf.timing.Bench;
import dev.gda.cli.perf.timing.Unit;
import dev.gda.cli.perf.work.ExpertWork;
import dev.gda.ep.EpMode;
import dev.gda.ep.GpuExpertParallel;
import dev.gda.ep.GpuReceived;
import dev.gda.ep.TokenCounts;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuGraph;
import dev.gda.gpu.GpuStream;
import dev.gda.job.Job;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Phaser;

/**
 * The work of {@link Experts} with eight ranks as threads on one GPU, each with an eighth of its multiprocessors. A rate
 * counts the rows that all ranks receive, and the copy moves as many bytes. With a list of providers, such as {@code
 * shm,verbs}, the ranks pretend to be on two hosts.
 */
final class GpuExperts implements GpuFamily {
    private static final int RANKS = 8;
    private static final int REPEATS = 7;

    @Override
    public String name() {
        return "ep_gpu";
    }

    @Override
    public List<String> tests() {
        return List.of(
                "ep_gpu_copy",
                "ep_gpu_dispatch",
                "ep_gpu_combine",
                "ep_gpu_dispatch_lat",
                "ep_gpu_combine_lat",
                "ep_gpu_ll_dispatch_lat",
                "ep_gpu_ll_combine_lat");
    }

    @Override
    public void run(List<String> wanted) {
        Settings settings = Settings.defaults();
        boolean twoHosts = settings.get(Settings.PROVIDER).size() > 1;
        boolean mapped = !twoHosts && !settings.get(Settings.PROXY);
        Phaser together = new Phaser(RANKS);
        Job.launch(
                RANKS,
                rank -> settings.toBuilder()
                        .set("host", twoHosts && rank >= RANKS / 2 ? "b" : "a")
                        .build(),
                job -> {
                    try {
                        measure(job, together, wanted, EpMode.THROUGHPUT, ExpertWork.MANY_TOKENS, mapped ? 10 : 1);
                        measure(job, together, wanted, EpMode.THROUGHPUT, ExpertWork.FEW_TOKENS, mapped ? 100 : 2);
                        measure(job, together, wanted, EpMode.LOW_LATENCY, ExpertWork.FEW_TOKENS, mapped ? 100 : 2);
                    } catch (RuntimeException | Error e) {
                        together.forceTermination();
                        throw e;
                    }
                });
    }

    private static void measure(Job job, Phaser together, List<String> wanted, EpMode mode, int tokens, int calls) {
        String prefix = mode == EpMode.LOW_LATENCY ? "ep_gpu_ll_" : "ep_gpu_";
        String suffix = tokens == ExpertWork.FEW_TOKENS ? "_lat" : "";
        List<String> names =
                List.of(prefix + "dispatch" + suffix, prefix + "combine" + suffix, prefix + "copy" + suffix);
        if (names.stream().anyMatch(wanted::contains)) {
            try (Gpu gpu = Gpu.open(0);
                    Arena arena = Arena.ofConfined();
                    Rank rank = new Rank(job, together, gpu, arena, mode, tokens)) {
                double[] nanos = rank.timeDispatchCombineAndCopy(calls, wanted.contains(names.getLast()));
                for (int i = 0; i < names.size(); i++) {
                    if (job.rank() == 0 && wanted.contains(names.get(i))) {
                        Unit unit = suffix.isEmpty() ? Unit.GBS : Unit.NS;
                        double work = suffix.isEmpty() ? (double) rank.bytesMoved() : 1;
                        new Row(
                                        names.get(i),
                                        tokens * ExpertWork.ROW,
                                        unit.value(work, nanos[i]),
                                        unit.label(),
                                        Double.NaN)
                                .print();
                    }
                }
            }
        }
    }

    private static final class Rank implements AutoCloseable {
        private final Phaser together;
        private final Gpu gpu;
        private final Arena arena;
        private final ExpertWork work;
        private final GpuStream stream;
        private final GpuBuffer input;
        private final GpuBuffer output;
        private final GpuBuffer ids;
        private final GpuBuffer weights;
        private final MemorySegment host;
        private final GpuExpertParallel ep;
        private long handle;

        Rank(Job job, Phaser together, Gpu gpu, Arena arena, EpMode mode, int tokens) {
            this.together = together;
            this.gpu = gpu;
            this.arena = arena;
            work = new ExpertWork(RANKS, tokens);
            stream = gpu.createStream();
            host = arena.allocate(tokens * ExpertWork.ROW);
            input = gpu.allocate(host.byteSize());
            output = gpu.allocate(host.byteSize());
            ids = gpu.allocate(work.weights().byteSize());
            weights = gpu.allocate(ids.size());
            ids.copyFrom(work.ids(job.rank()));
            weights.copyFrom(work.weights());
            ep = GpuExpertParallel.open(
                    job.world(), work.config(mode), gpu, Math.max(1, gpu.multiprocessors() / RANKS));
        }

        /** The calls are replayed from graphs, as a server would, and the last repeat of each is checked on fresh data. */
        double[] timeDispatchCombineAndCopy(int calls, boolean copies) {
            int tokens = ep.config().maxTokens();
            GpuGraph dispatches = capture(calls, () -> handle = ep.dispatch(stream, input, ids, weights, tokens));
            GpuReceived received = ep.received(handle);
            GpuGraph combines = capture(calls, () -> ep.combine(stream, handle, received.rows(), output));
            fill(1);
            double dispatch = median(dispatches, () -> fill(2)) / calls;
            if (ep.config().mode() == EpMode.THROUGHPUT) {
                int rows = received.readCounts().receivedRows();
                MemorySegment got = download(received.rows().slice(0, rows * ExpertWork.ROW));
                Bench.verify(
                        work.checkReceived(
                                got, download(received.expertIds()), download(received.weights()), ep.rank(), 2),
                        rows);
            }
            double combine = median(combines, () -> output.fill((byte) 0)) / calls;
            output.copyTo(host);
            work.checkCombined(host, ep.config().mode(), ep.rank(), 2);
            return new double[] {dispatch, combine, copies ? timeCopy(calls) : Double.NaN};
        }

        long bytesMoved() {
            TokenCounts counts = ep.received(handle).readCounts();
            long rows = 0;
            for (int pair = 0; pair < RANKS * RANKS; pair++) {
                rows += counts.rowsBetween(pair / RANKS, pair % RANKS);
            }
            return rows * ExpertWork.ROW;
        }

        @Override
        public void close() {
            ep.close();
        }

        /** Rank 0 copies, while the others idle. */
        private double timeCopy(int calls) {
            meet();
            long bytes = ep.rank() == 0 ? bytesMoved() : 0;
            GpuBuffer from = gpu.allocate(bytes);
            GpuBuffer to = gpu.allocate(bytes);
            from.slice(0, Math.min(bytes, host.byteSize())).copyFrom(host.asSlice(0, Math.min(bytes, host.byteSize())));
            return median(
                            () -> {
                                for (int i = 0; i < calls && bytes > 0; i++) {
                                    stream.copy(to, from);
                                }
                            },
                            () -> {})
                    / calls;
        }

        private void fill(int seed) {
            work.fill(host, ep.rank(), seed);
            input.copyFrom(host);
        }

        private GpuGraph capture(int calls, Runnable call) {
            return stream.capture(() -> {
                for (int i = 0; i < calls; i++) {
                    call.run();
                }
            });
        }

        private double median(GpuGraph graph, Runnable beforeLast) {
            return median(() -> stream.launch(graph), beforeLast);
        }

        /** Times from when all ranks start until all have ended, after one repeat to warm up. */
        private double median(Runnable start, Runnable beforeLast) {
            long[] times = new long[1 + REPEATS];
            for (int i = 0; i <= REPEATS; i++) {
                if (i == REPEATS) {
                    beforeLast.run();
                }
                meet();
                long began = System.nanoTime();
                start.run();
                ep.check(stream);
                meet();
                times[i] = System.nanoTime() - began;
            }
            Arrays.sort(times, 1, times.length);
            return (double) times[1 + REPEATS / 2];
        }

        private void meet() {
            if (together.arriveAndAwaitAdvance() < 0) {
                throw new IllegalStateException("Another rank has failed");
            }
        }

        private MemorySegment download(GpuBuffer buffer) {
            MemorySegment copy = arena.allocate(buffer.size(), Long.BYTES);
            buffer.copyTo(copy);
            return copy;
        }
    }
}
