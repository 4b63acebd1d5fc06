package dev.gda.cli.gpu;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Settings;
import dev.gda.cli.run.LocalJob;
import dev.gda.cli.run.Program;
import dev.gda.cli.run.Terminal;
import dev.gda.gin.Gin;
import dev.gda.gin.GpuContext;
import dev.gda.gin.GpuWindow;
import dev.gda.gpu.Gpu;
import dev.gda.job.Job;
import dev.gda.shmem.Shmem;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.IntFunction;

/** What {@code gda gpu} checks, on GPU 0. Ranks are threads, but in the one check that says otherwise. */
public final class Checks {
    /** Throws if it fails. */
    @FunctionalInterface
    public interface Check {
        void run() throws Exception;
    }

    private static final Duration PATIENCE = Duration.ofSeconds(60);

    private final Gpu gpu;
    private final int rounds;
    private final Map<String, Check> all = new LinkedHashMap<>();

    /** Compiles the kernels. They stay loaded while {@code gpu} is open. */
    public Checks(Gpu gpu, int rounds) {
        this.gpu = gpu;
        this.rounds = rounds;
        Rank.compile(gpu);
        for (int ranks : List.of(2, 4)) {
            exchange("mapped-" + ranks, ranks, false, true, true, _ -> settings("provider=shm"));
            exchange("proxy-" + ranks, ranks, false, false, true, _ -> settings("provider=shm proxy=on"));
        }
        exchange("mapped-host-windows", 2, true, true, true, _ -> settings("provider=shm"));
        exchange("proxy-host-windows", 4, true, false, true, _ -> settings("provider=shm proxy=on"));
        exchange("proxy-nic", 2, false, false, true, _ -> settings("provider=sim-ionic sim.reorder=on"));
        exchange("proxy-emulated-atomics", 2, false, false, false, _ -> settings("provider=sim-bnxt atomics=emulated"));
        exchange("staged", 2, false, false, true, _ -> settings("provider=sim-mlx5 sim.gpudirect=off"));
        exchange("flushed", 2, false, false, true, _ -> settings("provider=sim-mlx5 sim.gpu.held=on gpu.flush=on"));
        exchange(
                "two-hosts",
                4,
                false,
                false,
                true,
                rank -> settings(
                        "provider=shm,sim-mlx5 sim.nics=2 sim.reorder=on atomics=native gpu.posting=direct host=h"
                                + rank % 2));
        for (String family : List.of("mlx5", "bnxt", "ionic")) {
            String direct = "gpu.posting=direct provider=sim-" + family;
            String unruly = direct + " sim.reorder=on sim.start=0xfffffff0 sim.message=1K sim.firmware=1"
                    + (family.equals("mlx5") ? "" : " sim.collapsed=on");
            exchange("direct-" + family, 2, false, false, true, _ -> settings(direct));
            exchange("direct-" + family + "-unruly", 2, false, false, true, _ -> settings(unruly));
            exchange("rings-on-gpu-" + family, 2, false, false, true, _ -> settings(unruly + " gpu.direct.rings=gpu"));
            add("small-ring-" + family, direct, rank -> rank.crowd(Math.min(8, gpu.multiprocessors()), 128));
            add(
                    "failed-request-" + family,
                    direct + " sim.fault.after=0",
                    rank -> failedRequest(rank, "NIC gave status"));
        }
        add("small-ring-proxy", "provider=shm proxy=on gpu.ring=4", rank -> rank.crowd(2 * gpu.multiprocessors(), 256));
        add("failed-request-proxy", "provider=sim-mlx5 sim.fault.after=0", rank -> failedRequest(rank, "rank"));
        add("bad-offset", "provider=shm", Checks::badOffset);
        add("timeout", "provider=shm timeout=2s", Checks::timeout);
        add("abort", "provider=shm", Checks::abort);
        add("failed-peer", "provider=shm", Checks::failedPeer);
        all.put("two-processes", () -> processes(false));
        all.put("two-processes-proxy", () -> processes(true));
    }

    /** One rank of the checks with two processes. Their kernels take turns on the GPU, so they do little. */
    public static void main(String[] args) {
        Gin.run(gin -> {
            try (Gpu gpu = Gpu.open(0)) {
                boolean mapped = !gin.group().job().settings().get(Settings.PROXY);
                Rank.of(gin, gpu).exchange(new Rank.Exchange(1, false, mapped, true));
            }
        });
    }

    public Map<String, Check> byName() {
        return all;
    }

    private void exchange(
            String name, int ranks, boolean onHost, boolean mapped, boolean atomics, IntFunction<Settings> settings) {
        all.put(
                name,
                () -> Job.launch(
                        ranks,
                        settings,
                        job -> Shmem.run(
                                job,
                                shmem -> onRank(job, rank -> {
                                    rank.exchange(new Rank.Exchange(rounds, onHost, mapped, atomics));
                                    if (!onHost) {
                                        rank.symmetric(shmem, atomics);
                                    }
                                }))));
    }

    private void add(String name, String settings, Consumer<Rank> work) {
        all.put(name, () -> Job.launch(2, settings(settings), job -> onRank(job, work)));
    }

    private void onRank(Job job, Consumer<Rank> work) {
        try (Gin gin = Gin.open(job.world());
                Gpu own = Gpu.adopt(gpu.handle())) {
            try {
                work.accept(Rank.of(gin, own));
            } catch (RuntimeException e) {
                job.abort(e.toString());
                throw e;
            }
        }
    }

    private static void processes(boolean proxy) throws Exception {
        Terminal terminal = new Terminal();
        Program program = Program.ofClass(Checks.class.getName(), "")
                .with(List.of("-Dgda.provider=shm", "-Dgda.timeout=60s", "-Dgda.proxy=" + proxy), List.of());
        int status = new LocalJob(2, Settings.defaults(), LocalJob.DEFAULT_GRACE, terminal.out(), terminal.err())
                .run(program);
        Rank.require(status == 0, "both processes to succeed");
    }

    private static void failedRequest(Rank rank, String message) {
        GpuWindow in = rank.kernels().allocate(Long.BYTES);
        GpuContext context = rank.kernels().createContext();
        if (rank.gin().rank() == 0) {
            rank.stream().launch(rank.program().kernel("putThenAwait"), 1, 1, context, in, 1, 0L);
            rank.requireFailure(GdaException.class, message);
        }
    }

    private static void badOffset(Rank rank) {
        GpuWindow in = rank.kernels().allocate(Long.BYTES);
        GpuContext context = rank.kernels().createContext();
        rank.stream()
                .launch(
                        rank.program().kernel("putThenAwait"),
                        1,
                        1,
                        context,
                        in,
                        1 - rank.gin().rank(),
                        1L);
        rank.requireFailure(IndexOutOfBoundsException.class, "8 bytes at offset 1 of a window that has 8");
        rank.gin().group().barrier();
        Rank.require(context.readSignal(1) == 0, "no signal after a refused put");
    }

    private static void timeout(Rank rank) {
        launchWaiters(rank, rank.kernels().createContext());
        rank.requireFailure(GdaTimeoutException.class, "waiting for signal 0");
    }

    private static void abort(Rank rank) {
        GpuContext context = rank.kernels().createContext();
        launchWaiters(rank, context);
        rank.gpu().allocate(1 << 20).close(); // must not wait for the kernels
        LockSupport.parkNanos(Duration.ofMillis(20).toNanos());
        context.abort("a check");
        rank.requireFailure(GdaException.class, "aborted: a check");
    }

    private static void failedPeer(Rank rank) {
        GpuContext context = rank.kernels().createContext();
        if (rank.gin().rank() == 0) {
            launchWaiters(rank, context);
        }
        try {
            rank.gin().group().barrier();
        } catch (PeerFailedException newsCameFirst) {
            Rank.require(rank.gin().rank() == 0, "only rank 1 to fail");
        }
        if (rank.gin().rank() == 0) {
            rank.requireFailure(PeerFailedException.class, "a check");
        } else {
            rank.gin().group().job().abort("a check");
        }
    }

    private static void launchWaiters(Rank rank, GpuContext context) {
        rank.stream().launch(rank.program().kernel("awaitSignal"), rank.gpu().multiprocessors(), 64, context);
    }

    private static Settings settings(String pairs) {
        Settings.Builder builder = Settings.builder().timeout(PATIENCE);
        for (String pair : pairs.split(" ", -1)) {
            builder.set(pair.substring(0, pair.indexOf('=')), pair.substring(pair.indexOf('=') + 1));
        }
        return builder.build();
    }
}
