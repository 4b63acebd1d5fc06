package dev.gda.gpu.fabric;

import static dev.gda.gpu.layout.Headers.TYPES;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Settings;
import dev.gda.api.SharedMemory;
import dev.gda.api.concurrent.RunningClock;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.failure.Failures;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuStream;
import dev.gda.gpu.KernelArgument;
import dev.gda.gpu.PinnedMemory;
import dev.gda.gpu.driver.KernelMonitor;
import dev.gda.gpu.driver.SharedContext;
import dev.gda.gpu.driver.Streams;
import dev.gda.gpu.layout.CValue;
import dev.gda.job.fabric.AtomicMode;
import dev.gda.job.fabric.GpuDevices;
import dev.gda.job.fabric.LocalRegions;
import dev.gda.job.fabric.Rail;
import dev.gda.job.fabric.RegionSet;
import dev.gda.proxy.CommandRing;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** The host's side of a context in which kernels communicate: the {@code Tables} of context.h. Thread-safe. */
public final class KernelContext implements KernelArgument {
    /** How many signals, counters and barriers a context has, and the depth of its queue pairs. */
    public record Sizes(int signals, int counters, int barriers, int depth) {}

    private static final long SIGNAL_STRIDE = TYPES.constant("SIGNAL_STRIDE");
    private static final long STOP_NANOS = TimeUnit.SECONDS.toNanos(30);
    private static final String QUIET =
            "#include <gda/gin.h>\nextern \"C\" __global__ void quiet(gda::Gin gin) { gin.quiet(); }";
    private static final VarHandle WORD = JAVA_LONG.varHandle();

    private final GpuRoutes routes;
    private final Sizes sizes;
    private final GpuResources resources;
    private final Set<Streams.Stream> streams = ConcurrentHashMap.newKeySet();
    private final BooleanSupplier windowsNeedProxy;
    private final PinnedMemory pinned;
    private final CValue pinnedWords;
    private final CValue report;
    private final KernelFaults faults;
    private final GpuBuffer nearWords;
    private final GpuBuffer farWordsOnGpu;

    // Set by create, before the context is published.
    private @Nullable SharedMemory farWordsOnHost;
    private @Nullable PeerTable peerTable;
    private List<CommandRing> rings = List.of();
    private long[] words = {};
    private boolean signalsNeedProxy;
    private volatile @Nullable RuntimeException aborted;
    private volatile @Nullable String othersAtTimeout;
    private volatile boolean closed;

    private KernelContext(GpuRoutes routes, Sizes sizes, BooleanSupplier windowsNeedProxy, GpuResources resources) {
        this.windowsNeedProxy = windowsNeedProxy;
        this.routes = routes;
        this.sizes = sizes;
        this.resources = resources;
        pinned = routes.gpu.allocatePinned(TYPES.layout("PinnedWords").byteSize());
        resources.add(pinned::close);
        pinnedWords = TYPES.view("PinnedWords", pinned.segment());
        report = pinnedWords.field("report");
        faults = new KernelFaults(
                report, routes.fabric.group(), peer -> peerTable == null ? "" : peerTable.diagnosis(peer));
        // The signals, then the barriers' words, then the locks.
        long bytes = sizes.signals * SIGNAL_STRIDE + (barrierWords() + TYPES.constant("ATOMIC_LOCKS")) * Long.BYTES;
        nearWords = resources.allocateUncached(bytes);
        farWordsOnGpu = resources.allocateUncached(bytes);
    }

    /** Collective. */
    static KernelContext create(GpuRoutes routes, String call, Sizes sizes, BooleanSupplier windowsNeedProxy) {
        GpuResources resources = routes.newResources();
        try {
            KernelContext context =
                    routes.together(call, () -> new KernelContext(routes, sizes, windowsNeedProxy, resources), _ -> {});
            WindowTable near = context.shareNearWords(call);
            WindowTable far = context.shareFarWords(call, near.regions());
            routes.together(call, () -> context.connect(near, far), _ -> {});
            return context;
        } catch (RuntimeException e) {
            throw Cleanup.after(e, resources::close);
        }
    }

    @Override
    public long[] words() {
        requireOpen();
        return words.clone();
    }

    /** Returns a signal as it stands. The index has been checked. */
    public long readSignal(int signal) {
        requireOpen();
        long offset = signal * SIGNAL_STRIDE;
        long far = farWordsOnHost == null
                ? read(farWordsOnGpu, offset)
                : (long) WORD.getAcquire(farWordsOnHost.segment(), offset);
        return read(nearWords, offset) + far;
    }

    /** Throws why the context has stopped, if it has. */
    public void check() {
        reportTimeout();
        RuntimeException failure;
        synchronized (this) {
            requireOpen();
            failure = aborted != null
                    ? Failures.here(aborted)
                    : faults.exists() ? faults.toException(Objects.requireNonNullElse(othersAtTimeout, "")) : null;
        }
        if (failure != null) {
            throw failure.getClass() == GdaException.class && aborted == null
                    ? routes.fabric.failure().explain(failure)
                    : failure;
        }
        routes.fabric.failure().check();
        try {
            rings.forEach(CommandRing::check);
        } catch (RuntimeException e) {
            throw routes.fabric.failure().explain(e);
        }
    }

    /** Ends the waits of this context's kernels, for good, at the user's word. */
    public void abort(String reason) {
        abort(new GdaException("The kernels were aborted: " + reason));
    }

    synchronized void abort(RuntimeException cause) {
        if (aborted == null && !closed && !faults.exists()) {
            aborted = cause;
        }
        stop();
    }

    synchronized void stop() {
        if (!closed && pinned.segment().scope().isAlive()) {
            report.field("abort").swap(1);
        }
    }

    /** Waits for the kernels, and until nothing that they left with the proxy can land any more. */
    void drain() {
        awaitKernels();
        PeerTable peers = peerTable;
        if (peers != null && hasFailed()) {
            dropRequests();
        } else if (peers != null) {
            peers.awaitCommands(routes.fabric.failure()::check);
        }
    }

    /** For a context that has stopped: what it has posted would land at any time, and may never complete. */
    void dropRequests() {
        PeerTable peers = peerTable;
        if (peers != null) {
            peers.abort(new GdaException("This GPU context has stopped"));
        }
    }

    /** Waits for what kernels have posted to NICs themselves. Only a kernel can read those completions. */
    void quietNics() {
        PeerTable peers = peerTable;
        if (peers != null && peers.hasDirect() && !hasFailed() && peers.hasUnreapedRequests()) {
            try (GpuStream stream = routes.gpu.createStream()) {
                stream.launch(routes.gpu.compile(QUIET).kernel("quiet"), 1, 1, this);
                stream.synchronize();
            } catch (ProviderUnavailableException e) {
                throw new GdaException(
                        "Kernels have left requests with a NIC, and there is no run-time compiler for the kernel that would wait for them. End your kernels with quiet().",
                        e);
            }
        }
    }

    boolean isBusy() {
        return streams.stream().anyMatch(Streams.Stream::isBusy);
    }

    void awaitKernels() {
        for (Streams.Stream stream : streams) {
            if (!stream.isCapturing()) {
                stream.await(() -> {
                    if (Thread.currentThread().isInterrupted()) {
                        throw Failures.interrupted("the kernels on " + routes.gpu);
                    }
                    return true;
                });
            }
        }
    }

    /** After {@link #stop}: gives the kernels time to end. An interrupt must not cut that short. */
    void awaitStopped() {
        long start = RunningClock.nanos();
        for (Streams.Stream stream : streams) {
            if (!stream.isCapturing()) {
                stream.await(() -> RunningClock.nanos() - start < STOP_NANOS);
            }
            if (stream.isBusy()) {
                LoggerFactory.getLogger(KernelContext.class)
                        .warn(
                                "A kernel on {} runs on after its job has closed. It must return once a call fails.",
                                routes.gpu);
            }
        }
    }

    void close() {
        synchronized (this) {
            closed = true;
        }

        resources.close();
    }

    /** These take the atomics of kernels that map them. */
    private WindowTable shareNearWords(String call) {
        RegionSet regions = routes.expose(call, nearWords);
        resources.add(regions::close);
        return WindowTable.onGpu(routes, call, regions, nearWords, WindowTable.Use.OWN_WORDS);
    }

    /** These take the atomics of queue pairs: on the GPU if a NIC applies them, and on the host if a CPU does. */
    private WindowTable shareFarWords(String call, RegionSet near) {
        long bytes = farWordsOnGpu.size();
        Rail own = routes.route(routes.rank()).atomics();
        boolean onGpu = routes.fabric.routes().atomicMode() == AtomicMode.ONE_NIC
                && GpuDevices.of(near, routes.rank(), own).reach().isByNic();
        routes.fabric.setup().runOnAll(call, () -> {
            if (!onGpu) {
                farWordsOnHost = SharedMemory.allocate(bytes);
                resources.add(farWordsOnHost::close);
            }
        });
        SharedMemory memory = farWordsOnHost;
        RegionSet regions = routes.devices.setup.expose(
                call,
                device -> memory == null
                        ? device.register(farWordsOnGpu.memory(), Access.ALL)
                        : device.register(memory, 0, bytes, Access.ALL));
        resources.add(regions::close);
        return WindowTable.forQueuePairs(
                routes, call, regions, memory == null ? null : memory.segment(), farWordsOnGpu);
    }

    private KernelContext connect(WindowTable near, WindowTable far) {
        MemorySegment discard = pinnedWords.field("discard").memory();
        MemorySegment results = pinnedWords.field("results").memory();
        MemorySegment landing = pinned.segment().asSlice(offsetOf(discard));
        LocalRegions landingRegions = routes.fabric.setup().register(device -> device.register(landing, Access.NONE));
        resources.add(landingRegions::close);
        CValue state = TYPES.create("ContextState");
        GpuBuffer stateOnGpu = resources.allocate(state.memory().byteSize());
        long key = stateOnGpu.address();
        long counters = resources.allocate((long) sizes.counters * Long.BYTES).address();
        PeerTable peers = new PeerTable(
                routes,
                resources,
                QueuePairOptions.DEFAULT.withDepth(sizes.depth),
                sizes.counters,
                new PeerTable.Shared(key, counters, discard.address(), landingRegions, near.regions()));
        peerTable = peers;
        rings = peers.rings();
        signalsNeedProxy = near.needsProxy();
        state.set("timeoutNanos", Waiter.nanos(routes.fabric.settings().get(Settings.TIMEOUT)))
                .set("report", pinned.address() + offsetOf(report.memory()))
                .set("ringCount", rings.size())
                .set("rings", resources.upload(peers.ringAddresses()).address());
        stateOnGpu.copyFrom(state.memory());
        words = TYPES.create("Tables")
                .set("state", key)
                .set("version", TYPES.constant("TABLES_VERSION"))
                .set("pollsNics", peers.hasDirect())
                .set(
                        "mapsPeers",
                        IntStream.range(0, routes.size())
                                .anyMatch(peer -> routes.route(peer).mapped()))
                .set("peers", peers.address())
                .set("rank", routes.rank())
                .set("size", routes.size())
                .set("signals", sizes.signals)
                .set("counters", sizes.counters)
                .set("barriers", sizes.barriers)
                .set("hasFarWords", !near.hasAtomicsEverywhere())
                .set("nearWords", near.struct())
                .set("farWords", far.struct())
                .set("counterWords", counters)
                .set(
                        "barrierCounts",
                        resources.allocate(barrierWords() * Long.BYTES).address())
                .set(
                        "resultClaims",
                        resources
                                .allocate(TYPES.layout("ResultClaims").byteSize())
                                .address())
                .set("results", pinned.address() + offsetOf(results))
                .set("resultsAddress", results.address())
                .words();
        routes.context.setMonitor(key, new Monitor());
        resources.add(() -> routes.context.setMonitor(key, null));
        resources.add(SharedContext.OWNERS.add(words, routes, true));
        return this;
    }

    private long offsetOf(MemorySegment part) {
        return part.address() - pinned.segment().address();
    }

    private long barrierWords() {
        return (long) sizes.barriers * routes.size();
    }

    private boolean hasFailed() {
        try {
            check();
            return false;
        } catch (RuntimeException e) {
            return true;
        }
    }

    /** Asks the other ranks once, and outside the lock, since that may take seconds. */
    private void reportTimeout() {
        String what;
        long waited;
        synchronized (this) {
            if (closed || othersAtTimeout != null || !faults.isTimeout()) {
                return;
            }
            othersAtTimeout = "";
            what = faults.timedOutWait();
            waited = faults.timedOutNanos();
        }
        othersAtTimeout = routes.fabric.waiter().stalled(what, waited, true);
    }

    private void requireOpen() {
        if (closed) {
            throw new IllegalStateException("This GPU context has been destroyed, or its job is closed");
        }
    }

    private static long read(GpuBuffer words, long offset) {
        long[] word = new long[1];
        words.slice(offset, Long.BYTES).copyTo(MemorySegment.ofArray(word));
        return word[0];
    }

    private final class Monitor implements KernelMonitor {
        @Override
        public void launching(Streams.Stream stream) {
            check();
            if (streams.add(stream)) {
                streams.removeIf(Streams.Stream::isGone);
            }
            // A kernel cannot wake a proxy thread that has gone to sleep.
            if (signalsNeedProxy || windowsNeedProxy.getAsBoolean()) {
                rings.forEach(CommandRing::wake);
            }
        }

        /** Lets the stall report, and a rank that is closing, learn that this one is waiting. */
        @Override
        public void stillRunning() {
            long waited;
            long waitingFor;
            synchronized (KernelContext.this) {
                if (closed) {
                    return;
                }
                waited = report.field("waitedNanos").swap(0);
                waitingFor = report.field("waitingFor").get();
            }
            if (waited > 0) {
                routes.fabric.waiter().noteStall(waited, () -> faults.describeWait(waitingFor));
            }
        }

        @Override
        public void check() {
            if (!closed) {
                KernelContext.this.check();
            }
        }

        @Override
        public void abort(RuntimeException cause) {
            KernelContext.this.abort(cause);
        }
    }
}
