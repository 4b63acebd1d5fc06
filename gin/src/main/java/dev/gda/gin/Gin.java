package dev.gda.gin;

import dev.gda.api.GpuMemory;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Settings;
import dev.gda.api.failure.Cleanup;
import dev.gda.job.Group;
import dev.gda.job.Job;
import dev.gda.job.fabric.Fabric;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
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
    private final int rank;
    private final @Nullable Job ownJob;
    private final GinTeam world;
    private final GinTeam hostTeam;
    private final GinTeam railTeam;
    private final List<Window> windows = new CopyOnWriteArrayList<>();
    private final List<GinContext> contexts = new CopyOnWriteArrayList<>();
    private final AtomicBoolean closed = new AtomicBoolean();
    private int windowsMade;
    private int contextsMade;

    private Gin(Group group, @Nullable Job ownJob) {
        this.fabric = Fabric.open(group);
        this.rank = group.rank();
        this.ownJob = ownJob;
        List<String> hosts = IntStream.range(0, size()).mapToObj(fabric::host).toList();
        this.world = GinTeam.world(this);
        this.hostTeam = GinTeam.ofHost(this, hosts);
        this.railTeam = GinTeam.ofRail(this, hosts);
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
        return GinTeam.of(this, ranks);
    }

    /** Makes a window of zeroed memory, which neighbours map. Collective; the ranks' sizes may differ. */
    public Window allocate(long bytes) {
        return keep(Window.allocate(this, windowsMade++, "Gin.allocate", bytes));
    }

    /**
     * Makes a window of the caller's native memory, which must outlive it. Collective. Neighbours cannot map such
     * memory, so they reach it more slowly.
     */
    public Window register(MemorySegment memory) {
        return keep(Window.register(this, windowsMade++, memory));
    }

    /** Makes a window of the caller's GPU memory, which must outlive it. Collective. */
    public Window register(GpuMemory memory) {
        return keep(Window.register(this, windowsMade++, memory));
    }

    public GinContext createContext() {
        return createContext(ContextOptions.DEFAULT);
    }

    /** Makes a context, whose signals and counters start at 0. Collective, with equal numbers of signals and barriers. */
    public GinContext createContext(ContextOptions options) {
        String call = "Gin.createContext(" + options.signals() + " signals, " + options.barriers() + " barriers)";
        Window words = Window.allocate(this, Window.INTERNAL, call, GinContext.bytesFor(options, size()));
        GinContext context = new GinContext(this, contextsMade++, options, words);
        contexts.add(context);
        return context;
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
     * Completes the calling thread's operations, waits until all ranks have come here or one has failed, and ends all
     * windows and contexts. A peer that still needs this rank gets an error, not a deadlock.
     */
    @Override
    public void close() {
        if (closed.getAndSet(true)) {
            return;
        }
        Cleanup cleanup = new Cleanup()
                .run(this::quietBeforeClose)
                .run(() -> fabric.leave("Gin.close"))
                .run(fabric::close);
        contexts.forEach(context -> cleanup.run(context::free));
        windows.forEach(window -> cleanup.run(window::free));
        if (ownJob != null) {
            cleanup.run(ownJob::close);
        }
        cleanup.finish();
    }

    void release(Window window) {
        // The caller may free its own memory next, so even after a failure nothing may land there any more.
        if (!window.isReleased()
                && (part("the close of " + window, this::quietOwnContexts) || window.isCallersHostMemory())) {
            windows.remove(window);
            window.free();
        }
    }

    void destroy(GinContext context) {
        if (contexts.contains(context) && part("the close of " + context, context::quietBeforeClose)) {
            contexts.remove(context);
            context.free();
        }
    }

    /** Returns false after a failure: nobody can then say that peers are done, so freeing is left to close. */
    private boolean part(String call, Runnable complete) {
        try {
            fabric.check();
            fabric.part(call, complete);
            return true;
        } catch (PeerFailedException e) {
            return false;
        }
    }

    private void runAndClose(Task task) {
        try (Gin gin = this) {
            try {
                task.run(gin);
            } catch (Throwable e) {
                group().job().abort(e.toString());
                throw Fabric.unchecked(e);
            }
        }
    }

    private Window keep(Window window) {
        windows.add(window);
        return window;
    }

    private void quietBeforeClose() {
        try {
            quietOwnContexts();
        } catch (PeerFailedException e) {
            // The way on from a failure is to close, so that must work.
        }
    }

    private void quietOwnContexts() {
        for (GinContext context : contexts) {
            if (context.channels.areCallersToDrive() || context.channels.areOrphaned()) {
                context.quiet();
            }
        }
    }
}
