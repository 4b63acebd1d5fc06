package dev.gda.gin;

import dev.gda.api.GpuMemory;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Settings;
import dev.gda.api.failure.Cleanup;
import dev.gda.gin.internal.CheckedWindows;
import dev.gda.gin.internal.GinEngine;
import dev.gda.gin.internal.WindowMemory;
import dev.gda.job.Group;
import dev.gda.job.Job;
import dev.gda.job.check.Checker;
import dev.gda.job.control.ThreadRanks;
import dev.gda.job.fabric.Fabric;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One rank's handle on a set of ranks that move data between {@link Window}s, through {@link GinContext}s. Ranks are
 * numbered as in the group that it was opened on.
 *
 * <p>Collective calls are made by every rank, in the same order, from one thread at a time. If one throws on any rank,
 * it throws on all. Once a rank has failed, calls throw {@link PeerFailedException}: close this, and {@link #open}
 * another on the survivors.
 */
public final class Gin implements AutoCloseable {
    /** What each rank of {@link #launch} or {@link #run} does. */
    @FunctionalInterface
    public interface Task {
        void run(Gin gin) throws Exception;
    }

    final Fabric fabric;
    private final GinEngine engine;
    private final @Nullable CheckedWindows check;
    private final int rank;
    private final @Nullable Job ownJob;
    private final GinTeam world;
    private final GinTeam hostTeam;
    private final GinTeam railTeam;
    private final AtomicBoolean closed = new AtomicBoolean();
    private int windowsMade;
    private int contextsMade;

    private Gin(Group group, @Nullable Job ownJob) {
        this.engine = new GinEngine(group);
        this.fabric = engine.fabric;
        Checker checker = Checker.of(fabric);
        this.check = checker == null ? null : new CheckedWindows(checker, fabric);
        this.rank = group.rank();
        this.ownJob = ownJob;
        List<String> hosts = IntStream.range(0, size())
                .mapToObj(peer -> group.job().host(group.jobRank(peer)))
                .toList();
        this.world = GinTeam.world(fabric);
        this.hostTeam = GinTeam.ofHost(fabric, hosts);
        this.railTeam = GinTeam.ofRail(fabric, hosts);
    }

    /** Opens on some or all ranks of a job, which stays the caller's to close. Collective over the group. */
    public static Gin open(Group group) {
        return new Gin(group, null);
    }

    /** Joins the job that this process was started in, and opens on all of it. Closing this leaves the job. */
    public static Gin init() {
        return init(Settings.defaults());
    }

    public static Gin init(Settings settings) {
        Job job = Job.join(settings);
        try {
            return new Gin(job.world(), job);
        } catch (RuntimeException | Error e) {
            job.abort(e.toString());
            job.close();
            throw e;
        }
    }

    /** Runs {@code task} between {@link #init} and {@link #close}. An exception fails the whole job at once. */
    public static void run(Task task) {
        run(Settings.defaults(), task);
    }

    public static void run(Settings settings, Task task) {
        init(settings).runAndClose(task);
    }

    /** Runs {@code size} ranks as threads of this JVM, and rethrows the first failure. */
    public static void launch(int size, Task task) {
        launch(size, Settings.defaults(), task);
    }

    public static void launch(int size, Settings settings, Task task) {
        Job.launch(size, settings, job -> open(job.world()).runAndClose(task));
    }

    public int rank() {
        return rank;
    }

    public int size() {
        return fabric.group().size();
    }

    public Group group() {
        return fabric.group();
    }

    public GinTeam world() {
        return world;
    }

    /** Returns the ranks on this rank's host. */
    public GinTeam hostTeam() {
        return hostTeam;
    }

    /** Returns the ranks that have the same place on their host as this one has here. */
    public GinTeam railTeam() {
        return railTeam;
    }

    /** Returns a team of these ranks, in this order, the caller among them. It involves no other rank. */
    public GinTeam team(int... ranks) {
        return GinTeam.of(fabric, ranks);
    }

    /** Makes a window of zeroed memory, which neighbours map. Collective; the ranks' sizes may differ. */
    public Window allocate(long bytes) {
        return new Window(engine, WindowMemory.allocate(fabric, nextWindow(), "Gin.allocate", bytes), check);
    }

    /**
     * Makes a window of the caller's native memory, of any arena but a confined one. Collective. Neighbours cannot map
     * such memory, so they reach it more slowly. Once its arena has closed, operations on this rank's piece fail.
     */
    public Window register(MemorySegment memory) {
        return new Window(engine, WindowMemory.register(fabric, nextWindow(), memory), check);
    }

    /** Makes a window of the caller's GPU memory, which must outlive it. Collective. */
    public Window register(GpuMemory memory) {
        return new Window(engine, WindowMemory.register(fabric, nextWindow(), memory), check);
    }

    public GinContext createContext() {
        return createContext(ContextOptions.DEFAULT);
    }

    /** Makes a context, whose signals and counters start at 0. Collective, with equal numbers of signals and barriers. */
    public GinContext createContext(ContextOptions options) {
        String call = "Gin.createContext(" + options.signals() + " signals, " + options.barriers() + " barriers)";
        WindowMemory words =
                WindowMemory.allocate(fabric, "a context's signals", call, GinContext.bytesFor(options, size()));
        return new GinContext(engine, world, contextsMade++, options, words, check);
    }

    /** A barrier of all ranks that completes all these contexts. It uses barrier 0 of the first. */
    public void barrier(List<GinContext> completed) {
        if (completed.isEmpty()) {
            throw new IllegalArgumentException("A barrier needs at least one context");
        }
        completed.forEach(GinContext::quiet);
        completed.getFirst().barrier(world, 0, BarrierLevel.NONE);
    }

    /**
     * Completes the operations of all contexts, waits until all ranks have come here or one has failed, and ends all
     * windows and contexts. A peer that still needs this rank gets an error, not a deadlock. It throws only if this rank
     * fails in it, as for a lost post that nothing has reported yet, and ends everything even then.
     */
    @Override
    public void close() {
        if (closed.getAndSet(true)) {
            return;
        }
        Cleanup cleanup = new Cleanup();
        if (check != null) {
            cleanup.run(check::beforeLeaving);
        }
        cleanup.run(engine::leave).run(fabric::close);
        if (ownJob != null) {
            cleanup.run(ownJob::close);
        }
        cleanup.finish();
    }

    private void runAndClose(Task task) {
        try (Gin gin = this) {
            try {
                task.run(gin);
            } catch (Throwable e) {
                group().job().abort(e.toString());
                throw ThreadRanks.unchecked(e);
            }
        }
    }

    private String nextWindow() {
        return "window " + windowsMade++;
    }
}
