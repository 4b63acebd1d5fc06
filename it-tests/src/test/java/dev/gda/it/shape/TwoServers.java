package dev.gda.it.shape;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Settings;
import dev.gda.ep.EpConfig;
import dev.gda.ep.EpMode;
import dev.gda.ep.GpuExpertParallel;
import dev.gda.ep.TokenType;
import dev.gda.gin.Gin;
import dev.gda.gin.GpuContext;
import dev.gda.gin.GpuGin;
import dev.gda.gin.GpuWindow;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuProgram;
import dev.gda.gpu.GpuStream;
import dev.gda.job.Job;
import dev.gda.shmem.GpuShmem;
import dev.gda.shmem.Shmem;
import dev.gda.sim.Simulation;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.lang.foreign.MemorySegment;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.IntUnaryOperator;
import java.util.function.ObjIntConsumer;
import java.util.stream.LongStream;

/** Runs kernels on two simulated servers, a and b, with a rank for each GPU, and checks their results. */
final class TwoServers {
    /** How many blocks went, either way, between a rank's NIC and one of the other host. */
    record Flow(int rank, int nic, int peerNic, long blocks) {}

    private static final int BLOCK_WORDS = 1024;
    private static final String SOURCE = """
            #include <gda/gin.h>
            #include <gda/shmem.h>
            using gda::u64;
            // The window has three blocks for each rank: to it, put by it, and got from it. A word follows.
            extern "C" __global__ void exchange(gda::Gin gin, gda::Window w, long long block, u64* seen) {
                int me = gin.rank(), n = gin.size();
                for (int step = 0; step < n; step++) {
                    int peer = (me + step) % n;
                    gin.put(peer, w, (n + me) * block, w, peer * block, block, 0);
                    gin.get(peer, w, (2 * n + peer) * block, w, me * block, block);
                    gin.signal(peer, w, 3 * n * block, me + 1);
                }
                gin.waitSignal(0, n);
                for (int peer = 0; peer < n; peer++) {
                    seen[peer] = gda::loadAcquire((const u64*) (w.local() + (n + peer + 1) * block - 8));
                }
                gin.waitSignal(w, 3 * n * block, n * (n + 1) / 2);
                gin.barrier();
            }
            extern "C" __global__ void count(gda::Shmem shmem, u64* words, u64* tickets) {
                for (int pe = 0; pe < shmem.nPes(); pe++) {
                    tickets[2 * pe] = shmem.atomicFetchAdd(words, 1, pe);
                    tickets[2 * pe + 1] = shmem.atomicCompareSwap(words + 1, 0, shmem.myPe() + 1, pe);
                }
                shmem.barrierAll();
            }
            """;

    final List<Flow> flows = new ArrayList<>();
    List<String> warnings = List.of();

    /** How many blocks went through NICs and stayed on their host. */
    long blocksToNeighbours;

    /** From a rank's local index. A machine with fewer GPUs shares them. */
    IntUnaryOperator gpuOf = index -> index;

    BiFunction<GpuGin, Long, GpuWindow> windowOf = GpuGin::allocate;

    /** Looks at the window of {@link #transfers} on each rank. */
    ObjIntConsumer<GpuWindow> checkWindow = (_, _) -> {};

    /** In a job of processes, the rank that this one is. */
    Integer ownRank;

    private final List<Simulation> servers;
    private final int perHost;
    private final String[] settings;

    /** {@code settings} are names and values. */
    TwoServers(Simulation a, Simulation b, String... settings) {
        this.servers = List.of(a.onHost("a"), b.onHost("b"));
        this.perHost = a.gpuAddresses().size();
        this.settings = settings;
    }

    /** Every rank puts a block to every rank with a signal, gets one, and adds to a word of its GPU window. */
    TwoServers transfers() {
        int size = 2 * perHost;
        String label = launch((job, gpu, stream) -> {
            try (Gin gin = Gin.open(job.world())) {
                int me = job.rank();
                GpuProgram program = gpu.compile(SOURCE);
                GpuGin kernels = GpuGin.open(gin, gpu);
                long[] words = new long[3 * size * BLOCK_WORDS + 1];
                Arrays.setAll(words, at -> at < size * BLOCK_WORDS ? word(me, at / BLOCK_WORDS, at % BLOCK_WORDS) : 0);
                GpuWindow window = windowOf.apply(kernels, (long) words.length * Long.BYTES);
                checkWindow.accept(window, me);
                window.buffer().copyFrom(MemorySegment.ofArray(words));
                GpuContext context = kernels.createContext();
                GpuBuffer seen = gpu.allocate((long) size * Long.BYTES);
                job.world().barrier();
                stream.launch(program.kernel("exchange"), 1, 1, context, window, 8L * BLOCK_WORDS, seen);
                stream.synchronize();
                job.world().barrier();
                for (int at = size * BLOCK_WORDS; at < words.length - 1; at++) {
                    words[at] = word(at / BLOCK_WORDS % size, me, at % BLOCK_WORDS);
                }
                words[words.length - 1] = size * (size + 1L) / 2;
                assertThat(Arrays.mismatch(read(window.buffer()), words))
                        .as("the first wrong word")
                        .isNegative();
                assertThat(read(seen))
                        .as("the last words, as the signals arrived")
                        .isEqualTo(LongStream.range(0, size)
                                .map(from -> word(from, me, BLOCK_WORDS - 1))
                                .toArray());
            }
        });
        flows.clear();
        flows.addAll(flowsOf(label, 8 * BLOCK_WORDS, false));
        blocksToNeighbours = flowsOf(label, 8 * BLOCK_WORDS, true).stream()
                .mapToLong(Flow::blocks)
                .sum();
        return this;
    }

    /** All ranks, neighbours too, race for two words of every rank's GPU. */
    TwoServers atomics() {
        int size = 2 * perHost;
        AtomicReference<List<long[]>> gathered = new AtomicReference<>();
        launch((job, gpu, stream) -> Shmem.run(job, shmem -> {
            GpuProgram program = gpu.compile(SOURCE);
            GpuShmem kernels = GpuShmem.open(shmem, gpu, 1 << 16);
            GpuBuffer words = kernels.malloc(2 * Long.BYTES);
            GpuBuffer tickets = gpu.allocate(2L * size * Long.BYTES);
            job.world().barrier();
            stream.launch(program.kernel("count"), 1, 1, kernels, words, tickets);
            stream.synchronize();
            job.world().barrier();
            gathered.set(
                    job.world().allGather(MemorySegment.ofArray(read(tickets)).toArray(JAVA_BYTE)).stream()
                            .map(bytes -> MemorySegment.ofArray(bytes).toArray(JAVA_LONG_UNALIGNED))
                            .toList());
            assertThat(read(words)[0]).isEqualTo(size);
        }));
        List<long[]> all = gathered.get();
        for (int pe = 0; pe < size; pe++) {
            int at = 2 * pe;
            assertThat(all.stream().mapToLong(tickets -> tickets[at]).sorted().toArray())
                    .isEqualTo(LongStream.range(0, size).toArray());
            assertThat(all.stream().filter(tickets -> tickets[at + 1] == 0))
                    .as("winners")
                    .hasSize(1);
        }
        return this;
    }

    /** Each token goes to an expert on its own host and one on the other, which return it as it is. */
    TwoServers experts(EpMode mode) {
        int size = 2 * perHost;
        int hidden = 256;
        EpConfig config = EpConfig.builder(mode)
                .experts(size)
                .topK(2)
                .hidden(hidden)
                .maxTokens(perHost)
                .tokenType(TokenType.FLOAT)
                .build();
        String label = launch((job, gpu, stream) -> {
            int[] ids = new int[2 * perHost];
            Arrays.setAll(ids, at -> (job.rank() + at / 2) % perHost + at % 2 * perHost);
            float[] ones = new float[ids.length];
            Arrays.fill(ones, 1);
            float[] values = new float[perHost * hidden];
            GpuBuffer choices = upload(gpu, MemorySegment.ofArray(ids));
            GpuBuffer weights = upload(gpu, MemorySegment.ofArray(ones));
            GpuBuffer tokens = gpu.allocate((long) values.length * Float.BYTES);
            GpuBuffer output = gpu.allocate(tokens.size());
            try (GpuExpertParallel ep = GpuExpertParallel.open(job.world(), config, gpu, 1)) {
                for (int round = 0; round < 2; round++) {
                    for (int at = 0; at < values.length; at++) {
                        values[at] = 1_000_000 * round + 10_000 * job.rank() + at;
                    }
                    tokens.copyFrom(MemorySegment.ofArray(values));
                    job.world().barrier();
                    long handle = ep.dispatch(stream, tokens, choices, weights, perHost);
                    ep.combine(stream, handle, ep.received(handle).rows(), output);
                    ep.check(stream);
                    job.world().barrier();
                    float[] sums = new float[values.length];
                    output.copyTo(MemorySegment.ofArray(sums));
                    for (int at = 0; at < values.length; at++) {
                        values[at] *= 2;
                    }
                    assertThat(sums).isEqualTo(values);
                }
            }
        });
        assertTokensTookTheBlocksWays(flowsOf(label, hidden * Float.BYTES, false));
        return this;
    }

    /** Tokens keep to the ways that {@link #transfers} has found, cross once each way, and are spread as evenly. */
    private void assertTokensTookTheBlocksWays(List<Flow> tokens) {
        Function<Flow, List<Integer>> way = flow -> List.of(flow.rank, flow.nic, flow.peerNic);
        assertThat(tokens).map(way).isSubsetOf(flows.stream().map(way).toList());
        long least = 2L * 2 * perHost; // two rounds of tokens, and of their results
        for (int rank : flows.stream().map(Flow::rank).distinct().toList()) {
            assertThat(tokens.stream()
                            .filter(flow -> flow.rank == rank)
                            .mapToLong(Flow::blocks)
                            .sum())
                    .as("tokens from rank " + rank)
                    .isBetween(least, least * 3 / 2);
        }
        for (int host = 0; host < 2 && ownRank == null; host++) {
            if (isEven(loadOf(flows, host, perHost))) {
                long[] load = loadOf(tokens, host, perHost);
                assertThat(isEven(load)).as(Arrays.toString(load)).isTrue();
            }
        }
    }

    private static boolean isEven(long[] load) {
        return LongStream.of(load).filter(blocks -> blocks > 0).distinct().count() == 1;
    }

    /** Counts in units that are far more than signals and the trial of the network come to. */
    private static List<Flow> flowsOf(String label, int unit, boolean withinHost) {
        return Simulation.traffic().stream()
                .filter(path -> path.label().startsWith(label) && path.bytes() >= unit)
                .filter(path -> path.host().equals(path.peerHost()) == withinHost)
                .map(path -> new Flow(
                        Integer.parseInt(path.label().substring(label.length())),
                        path.nic(),
                        path.peerNic(),
                        path.bytes() / unit))
                .toList();
    }

    /** Returns how many blocks each NIC of a host has carried, as either end. */
    long[] loadOf(int host, int nics) {
        return loadOf(flows, host, nics);
    }

    private long[] loadOf(List<Flow> flows, int host, int nics) {
        long[] load = new long[nics];
        flows.forEach(flow -> load[flow.rank / perHost == host ? flow.nic : flow.peerNic] += flow.blocks);
        return load;
    }

    private interface Work {
        void run(Job job, Gpu gpu, GpuStream stream) throws Exception;
    }

    /** Returns what the ranks' labels start with, and keeps the log's warnings. */
    private String launch(Work work) {
        String label = UUID.randomUUID() + "/";
        PrintStream err = System.err;
        ByteArrayOutputStream log = new ByteArrayOutputStream();
        System.setErr(new PrintStream(log, true, StandardCharsets.UTF_8));
        try {
            Job.Task task = job -> {
                try (Gpu gpu = Gpu.open(gpuOf.applyAsInt(job.rank() % perHost) % Gpu.count())) {
                    work.run(job, gpu, gpu.createStream());
                }
            };
            if (ownRank == null) {
                Job.launch(2 * perHost, rank -> settingsOf(rank, label), task);
            } else {
                try (Job job = Job.join(settingsOf(ownRank, label))) {
                    task.run(job);
                } catch (Exception e) {
                    throw new AssertionError(e);
                }
            }
        } finally {
            System.setErr(err);
            warnings = log.toString(StandardCharsets.UTF_8)
                    .lines()
                    .filter(line -> line.contains("WARN"))
                    .toList();
        }
        return label;
    }

    private Settings settingsOf(int rank, String label) {
        Settings.Builder builder = servers.get(rank / perHost).label(label + rank).settings().toBuilder()
                .timeout(Duration.ofSeconds(60))
                .heap(1 << 22);
        for (int at = 0; at < settings.length; at += 2) {
            builder.set(settings[at], settings[at + 1]);
        }
        return builder.build();
    }

    private static long word(long from, long to, long at) {
        return (from + 1) << 40 | to << 20 | at;
    }

    private static long[] read(GpuBuffer buffer) {
        long[] words = new long[(int) (buffer.size() / Long.BYTES)];
        buffer.copyTo(MemorySegment.ofArray(words));
        return words;
    }

    private static GpuBuffer upload(Gpu gpu, MemorySegment values) {
        GpuBuffer buffer = gpu.allocate(values.byteSize());
        buffer.copyFrom(values);
        return buffer;
    }
}
