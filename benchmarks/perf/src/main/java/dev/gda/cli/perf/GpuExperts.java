package dev.gda.cli.perf;

import dev.gda.api.Settings;
import dev.gda.cli.perf.row.Row;
import dev.gda.cli.perf.timing.Bench;
import dev.gda.cli.perf.timing.Unit;
import dev.gda.cli.perf.work.ExpertWork;
import dev.gda.cli.perf.work.GpuReference;
import dev.gda.cli.perf.work.GpuReference.Part;
import dev.gda.ep.EpConfig;
import dev.gda.ep.EpMode;
import dev.gda.ep.GpuExpertParallel;
import dev.gda.ep.GpuReceived;
import dev.gda.ep.TokenCounts;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuGraph;
import dev.gda.gpu.GpuProgram;
import dev.gda.gpu.GpuStream;
import dev.gda.job.Job;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Phaser;
import java.util.function.IntConsumer;
import java.util.function.IntPredicate;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The work of {@link Experts} with eight ranks as threads on one GPU, each with an eighth of its multiprocessors. A rate
 * counts the rows that all ranks receive, and the copy moves as many bytes. With a list of providers, such as {@code
 * shm,verbs}, the ranks pretend to be on two hosts. Where ranks are not mapped, they leave the copy kernel its
 * share, and a row is followed by a rank's mean requests and network bytes for one call.
 *
 * <p>The host checks a first result, and kernels check the others against that. Each repeat has fresh data. Every timed
 * combine has an output of its own. Only two dispatches have rows at a time, so the last two of a repeat are checked, and
 * then as many rounds run untimed, each with fresh data and both results checked.
 */
final class GpuExperts implements GpuFamily {
    private static final int RANKS = 8;
    private static final int REPEATS = 7;
    private static final long WARM_UP_NANOS = 500_000_000;
    private static final List<Case> CASES = List.of(
            new Case(EpMode.THROUGHPUT, ExpertWork.MANY_TOKENS, false),
            new Case(EpMode.THROUGHPUT, ExpertWork.FEW_TOKENS, false),
            new Case(EpMode.LOW_LATENCY, ExpertWork.FEW_TOKENS, false),
            new Case(EpMode.THROUGHPUT, ExpertWork.MANY_TOKENS, true),
            new Case(EpMode.THROUGHPUT, ExpertWork.FEW_TOKENS, true),
            new Case(EpMode.LOW_LATENCY, ExpertWork.FEW_TOKENS, true));

    /** A layer to measure. Summing within a host makes a difference only on two. */
    private record Case(EpMode mode, int tokens, boolean summed) {
        boolean isSmall() {
            return tokens == ExpertWork.FEW_TOKENS;
        }

        String name(String call) {
            return "ep_gpu_" + (mode == EpMode.LOW_LATENCY ? "ll_" : "") + (summed ? "summed_" : "") + call
                    + (isSmall() ? "_lat" : "");
        }

        Stream<String> tests() {
            return (summed ? Stream.of("dispatch", "combine") : Stream.of("copy", "dispatch", "combine"))
                    .map(this::name);
        }
    }

    /** What one call took. The counts are those of all ranks. */
    private record Cost(double nanos, long requests, long networkBytes) {}

    /** Where the ranks are. */
    private record Cluster(Settings settings) {
        boolean hasTwoHosts() {
            return settings.get(Settings.PROVIDER).size() > 1;
        }

        boolean isMapped() {
            return !hasTwoHosts() && !settings.get(Settings.PROXY);
        }

        boolean isSimulated() {
            return settings.get(Settings.PROVIDER).stream().anyMatch(provider -> provider.startsWith("sim-"));
        }

        String host(int rank) {
            return hasTwoHosts() && rank >= RANKS / 2 ? "b" : "a";
        }
    }

    @Override
    public String name() {
        return "ep_gpu";
    }

    @Override
    public List<String> tests() {
        return CASES.stream().flatMap(Case::tests).toList();
    }

    @Override
    public void run(List<String> wanted) {
        Cluster cluster = new Cluster(Settings.defaults());
        List<Case> cases = CASES.stream()
                .filter(one -> one.tests().anyMatch(wanted::contains) && (cluster.hasTwoHosts() || !one.summed))
                .toList();
        if (cases.isEmpty()) {
            System.err.println("Summing within a host needs two. Give a list of providers, such as shm,verbs.");
        }
        Phaser together = new Phaser(RANKS);
        try (Gpu gpu = Gpu.open(0)) {
            GpuProgram program = gpu.compile(GpuFamily.source("scaling.cu"));
            Job.launch(
                    RANKS,
                    rank -> cluster.settings.toBuilder()
                            .set("host", cluster.host(rank))
                            .build(),
                    job -> {
                        try {
                            cases.forEach(one -> measure(job, together, program, cluster, one, wanted));
                        } catch (RuntimeException | Error e) {
                            together.forceTermination();
                            throw e;
                        }
                    });
        }
    }

    private static void measure(
            Job job, Phaser together, GpuProgram program, Cluster cluster, Case one, List<String> wanted) {
        try (Gpu gpu = Gpu.open(0);
                Arena arena = Arena.ofConfined();
                Rank rank = new Rank(job, together, gpu, program, arena, cluster, one)) {
            Map<String, Cost> costs = new LinkedHashMap<>();
            costs.put(one.name("dispatch"), rank.timeDispatch());
            costs.put(one.name("combine"), rank.timeCombine());
            rank.checkRounds();
            if (wanted.contains(one.name("copy"))) {
                costs.put(one.name("copy"), new Cost(rank.timeCopy(), 0, 0));
            }
            costs.keySet().retainAll(job.rank() == 0 ? wanted : List.of());
            costs.forEach((name, cost) -> print(name, one, cost, rank.bytesMoved(), cluster.isSimulated()));
        }
    }

    private static void print(String name, Case one, Cost cost, long bytesMoved, boolean simulated) {
        long bytes = one.tokens * ExpertWork.ROW;
        String label = simulated && cost.requests > 0 ? " (simulated)" : "";
        Unit unit = one.isSmall() ? Unit.NS : Unit.GBS;
        new Row(
                        name,
                        bytes,
                        unit.value(one.isSmall() ? 1 : (double) bytesMoved, cost.nanos),
                        unit.label() + label,
                        Double.NaN)
                .print();
        if (cost.requests > 0) {
            if (!one.isSmall()) {
                new Row(name + "_time", bytes, cost.nanos, Unit.NS.label() + label, Double.NaN).print();
            }
            new Row(name + "_requests", bytes, (double) cost.requests / RANKS, "per rank", Double.NaN).print();
            new Row(name + "_network", bytes, cost.networkBytes / 1e6 / RANKS, "MB per rank", Double.NaN).print();
        }
    }

    private static final class Rank implements AutoCloseable {
        private static final int SEED = 2;

        private final Phaser together;
        private final Gpu gpu;
        private final GpuProgram program;
        private final Arena arena;
        private final ExpertWork work;
        private final GpuStream stream;
        private final GpuBuffer input;
        private final List<GpuBuffer> outputs;
        private final GpuBuffer ids;
        private final GpuBuffer weights;
        private final MemorySegment host;
        private final GpuExpertParallel ep;
        private final Job job;
        private final Cluster cluster;
        private final int calls;
        private final int blocks;
        private final GpuReference tokens;
        private final GpuReference rows;
        private final GpuReference sums;

        /** For the two slots, by the address of their rows. */
        private final Map<Long, LongConsumer> rowComparisons = new HashMap<>();

        private final List<LongConsumer> sumComparisons;
        private long handle;
        private long doublings;

        Rank(Job job, Phaser together, Gpu gpu, GpuProgram program, Arena arena, Cluster cluster, Case one) {
            this.job = job;
            this.together = together;
            this.gpu = gpu;
            this.program = program;
            this.arena = arena;
            this.cluster = cluster;
            calls = one.isSmall() ? 100 : 10;
            work = new ExpertWork(RANKS, one.tokens);
            stream = gpu.createStream();
            host = arena.allocate(one.tokens * ExpertWork.ROW);
            input = gpu.allocate(host.byteSize());
            GpuBuffer allOutputs = gpu.allocate(calls * input.size());
            outputs = IntStream.range(0, calls)
                    .mapToObj(call -> allOutputs.slice(call * input.size(), input.size()))
                    .toList();
            ids = gpu.allocate(work.weights().byteSize());
            weights = gpu.allocate(ids.size());
            ids.copyFrom(work.ids(job.rank()));
            weights.copyFrom(work.weights());
            work.fill(host, job.rank(), SEED);
            input.copyFrom(host);
            int multiprocessors = gpu.multiprocessors() - (cluster.isMapped() ? 0 : gpu.multiprocessorsForCopies());
            blocks = Math.max(1, multiprocessors / RANKS);
            EpConfig config =
                    work.config(one.mode).toBuilder().sumWithinHost(one.summed).build();
            ep = GpuExpertParallel.open(job.world(), config, gpu, blocks);

            long first = dispatch();
            dispatch();
            combine(0);
            ep.check(stream);
            meet(); // no kernel waits for a rank that allocates
            checkOnHost();
            tokens = reference(List.of(new Part(input, true)));
            rows = reference(partsOf(ep.received(handle)));
            sums = reference(List.of(new Part(outputs.getFirst(), true)));
            for (GpuReceived slot : List.of(ep.received(first), ep.received(handle))) {
                rowComparisons.put(slot.rows().address(), rows.comparison(partsOf(slot)));
            }
            sumComparisons = outputs.stream()
                    .map(output -> sums.comparison(List.of(new Part(output, true))))
                    .toList();
            meet();
        }

        /** The calls are replayed from graphs, as a server would. */
        Cost timeDispatch() {
            return cost(capture(_ -> dispatch()), this::refill, () -> {
                rowComparisons.values().forEach(comparison -> comparison.accept(doublings));
                rows.verify();
            });
        }

        Cost timeCombine() {
            Runnable prepare = () -> {
                refill();
                ep.replay(stream, handle, input);
            };
            return cost(capture(this::combine), prepare, () -> {
                sumComparisons.forEach(comparison -> comparison.accept(doublings));
                sums.verify();
            });
        }

        void checkRounds() {
            GpuGraph rounds = capture(call -> {
                refill();
                Objects.requireNonNull(rowComparisons.get(
                                ep.received(dispatch()).rows().address()))
                        .accept(doublings);
                combine(call);
                sumComparisons.get(call).accept(doublings);
            });
            meet();
            stream.launch(rounds);
            ep.check(stream);
            rows.verify();
            sums.verify();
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
        double timeCopy() {
            meet();
            long bytes = ep.rank() == 0 ? bytesMoved() : 0;
            GpuBuffer from = gpu.allocate(bytes);
            GpuBuffer to = gpu.allocate(bytes);
            from.slice(0, Math.min(bytes, host.byteSize())).copyFrom(host.asSlice(0, Math.min(bytes, host.byteSize())));
            Runnable copies = () -> {
                for (int i = 0; i < calls && bytes > 0; i++) {
                    stream.copy(to, from);
                }
            };
            return median(() -> {}, copies, () -> {}) / calls;
        }

        private long dispatch() {
            handle = ep.dispatch(stream, input, ids, weights, ep.config().maxTokens());
            return handle;
        }

        private void combine(int call) {
            ep.combine(stream, handle, ep.received(handle).rows(), outputs.get(call));
        }

        private void refill() {
            doublings = doublings % GpuReference.MOST_DOUBLINGS + 1;
            tokens.write(input, doublings);
        }

        private GpuReference reference(List<Part> parts) {
            return new GpuReference(gpu, stream, program, blocks, parts);
        }

        /** Returns each expert's rows, or else all rows and their labels. */
        private List<Part> partsOf(GpuReceived received) {
            TokenCounts counts = received.readCounts();
            if (ep.config().rowsByExpert()) {
                return IntStream.range(0, ep.localExperts())
                        .mapToObj(expert -> received.rows()
                                .slice(
                                        received.firstRow(expert) * ExpertWork.ROW,
                                        counts.expertTokens(expert) * ExpertWork.ROW))
                        .map(memory -> new Part(memory, true))
                        .toList();
            }
            long labelBytes = (long) counts.receivedRows() * ExpertWork.TOP * Integer.BYTES;
            return List.of(
                    new Part(received.rows().slice(0, counts.receivedRows() * ExpertWork.ROW), true),
                    new Part(received.expertIds().slice(0, labelBytes), false),
                    new Part(received.weights().slice(0, labelBytes), false));
        }

        private void checkOnHost() {
            List<MemorySegment> got = partsOf(ep.received(handle)).stream()
                    .map(part -> download(part.memory()))
                    .toList();
            boolean byExpert = ep.config().rowsByExpert();
            for (int part = 0; part < (byExpert ? got.size() : 1); part++) {
                int expected = byExpert
                        ? work.checkExpertsRows(got.get(part), ep.rank(), part, SEED)
                        : work.checkReceived(got.get(0), got.get(1), got.get(2), ep.rank(), SEED);
                Bench.verify(got.get(part).byteSize() / ExpertWork.ROW, expected);
            }
            IntPredicate summed =
                    rank -> ep.config().sumWithinHost() && !cluster.host(rank).equals(cluster.host(ep.rank()));
            work.checkCombined(download(outputs.getFirst()), ep.config().mode(), ep.rank(), SEED, summed);
        }

        private GpuGraph capture(IntConsumer call) {
            return stream.capture(() -> IntStream.range(0, calls).forEach(call));
        }

        private Cost cost(GpuGraph graph, Runnable prepare, Runnable check) {
            // An idle GPU has a slow clock, and the JIT has yet to compile proxies and simulated NICs.
            long warm = System.nanoTime() + WARM_UP_NANOS;
            while (sumOverRanks(warm - System.nanoTime()) > 0) {
                stream.launch(graph);
                ep.check(stream);
            }
            double nanos = median(prepare, () -> stream.launch(graph), check) / calls;
            TokenCounts own = ep.received(handle).readCounts();
            return new Cost(nanos, sumOverRanks(own.requests()), sumOverRanks(own.networkBytes()));
        }

        private long sumOverRanks(long own) {
            return job
                    .world()
                    .allGather(ByteBuffer.allocate(Long.BYTES).putLong(own).array())
                    .stream()
                    .mapToLong(bytes -> ByteBuffer.wrap(bytes).getLong())
                    .sum();
        }

        /** Times from when all ranks start until all have ended, after one repeat to warm up. */
        private double median(Runnable prepare, Runnable start, Runnable check) {
            long[] times = new long[1 + REPEATS];
            for (int i = 0; i <= REPEATS; i++) {
                meet();
                prepare.run();
                ep.check(stream);
                meet();
                long began = System.nanoTime();
                start.run();
                ep.check(stream);
                meet();
                times[i] = System.nanoTime() - began;
                check.run();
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
