package dev.gda.gpu.fabric;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Settings;
import dev.gda.api.SharedMemory;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.failure.Failures;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.KernelArgument;
import dev.gda.gpu.PinnedMemory;
import dev.gda.gpu.driver.Streams;
import dev.gda.gpu.driver.Supervisor;
import dev.gda.job.fabric.LocalRegions;
import dev.gda.job.fabric.RegionSet;
import dev.gda.proxy.CommandRing;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** The host's side of a context in which kernels communicate: the {@code Tables} of context.h. Thread-safe. */
public final class KernelContext implements KernelArgument {
    /** How much a context has of each thing. */
    public record Sizes(int signals, int counters, int barriers, int depth) {}

    private static final int TABLES_VERSION = 1;
    private static final long SIGNAL_STRIDE = 64;
    private static final int RESULT_SLOTS = 256;
    private static final int WATCH_BYTES = 56;
    private static final long STOP_NANOS = TimeUnit.SECONDS.toNanos(30);
    private static final VarHandle WORD = JAVA_LONG.varHandle();

    // The pinned memory: the Report of watch.h, a word for unwanted results, and the wanted ones.
    private static final long ABORT = 0;
    private static final long FAULT = 8;
    private static final long DETAILS = 16;
    private static final long WAITED = 40;
    private static final long WAITING_FOR = 48;
    private static final long HAS_VALUES = 56;
    private static final long VALUES = 64;
    private static final long DISCARD = 128;
    private static final long RESULTS = 256;

    private final GpuFabric owner;
    private final Sizes sizes;
    private final Holdings holdings;
    private final Set<Streams.Stream> streams = ConcurrentHashMap.newKeySet();
    private final MemorySegment report;
    private final long reportAddress;
    private final GpuBuffer nearWords;
    private final GpuBuffer farWordsOnGpu;
    private final @Nullable SharedMemory farWordsOnHost;
    private volatile @Nullable QueuePairs queuePairs;
    private volatile List<CommandRing> rings = List.of();
    private long[] words = {};
    private volatile @Nullable RuntimeException aborted;
    private volatile @Nullable String othersAtTimeout;
    private volatile boolean closed;

    private KernelContext(GpuFabric owner, Sizes sizes, Holdings holdings) {
        this.owner = owner;
        this.sizes = sizes;
        this.holdings = holdings;
        PinnedMemory pinned = owner.gpu.allocatePinned(RESULTS + RESULT_SLOTS * Long.BYTES);
        holdings.add(pinned::close);
        report = pinned.segment();
        reportAddress = pinned.address();
        long bytes = sizes.signals * SIGNAL_STRIDE + (barrierWords() + 1) * Long.BYTES;
        nearWords = holdings.allocate(bytes);
        farWordsOnGpu = holdings.allocate(owner.takesAtomicsOnGpu() ? bytes : 0);
        farWordsOnHost = owner.takesAtomicsOnGpu() ? null : SharedMemory.allocate(bytes);
        if (farWordsOnHost != null) {
            holdings.add(farWordsOnHost::close);
        }
    }

    /** Collective. {@code call} holds the sizes that must agree. */
    public static KernelContext create(GpuFabric owner, String call, Sizes sizes) {
        Holdings holdings = owner.newHoldings();
        try {
            KernelContext context = owner.together(call, () -> new KernelContext(owner, sizes, holdings), _ -> {});
            WindowTable near = context.shareNearWords(call);
            WindowTable far = context.shareFarWords(call);
            owner.together(call, () -> context.connect(near, far), _ -> {});
            owner.contexts.add(context);
            owner.fabric.check(); // a failure before now has not stopped it
            return context;
        } catch (RuntimeException e) {
            throw Cleanup.after(e, holdings::close);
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
            failure = aborted != null ? Failures.here(aborted) : fault();
        }
        if (failure != null) {
            throw failure.getClass() == GdaException.class && aborted == null ? owner.fabric.explain(failure) : failure;
        }
        owner.fabric.check();
        try {
            rings.forEach(CommandRing::check);
        } catch (RuntimeException e) {
            throw owner.fabric.explain(e);
        }
    }

    /** Ends the waits of this context's kernels, for good. */
    public synchronized void abort(RuntimeException cause) {
        if (aborted == null && !closed && fault() == null) {
            aborted = cause;
        }
        stop();
    }

    /** Ends the context. Collective; it first waits for the kernels. */
    public void destroy(String call) {
        if (!closed) {
            owner.release(call, this::close);
        }
    }

    synchronized void stop() {
        if (!closed && report.scope().isAlive()) {
            WORD.setRelease(report, ABORT, 1L);
        }
    }

    /** Waits for the kernels, and for what they posted unless they have failed. */
    void drain() {
        awaitKernels();
        QueuePairs all = queuePairs;
        if (all != null && !hasFailed()) {
            all.awaitCommands(owner.fabric::check);
        }
    }

    void awaitKernels() {
        for (Streams.Stream stream : streams) {
            if (!stream.isCapturing()) {
                stream.await(() -> {
                    if (Thread.currentThread().isInterrupted()) {
                        throw Failures.interrupted("the kernels on " + owner.gpu);
                    }
                    return true;
                });
            }
        }
    }

    /** After {@link #stop}: gives the kernels time to end. An interrupt must not cut that short. */
    void awaitStopped() {
        long start = System.nanoTime();
        for (Streams.Stream stream : streams) {
            if (!stream.isCapturing()) {
                stream.await(() -> System.nanoTime() - start < STOP_NANOS);
            }
            if (stream.isBusy()) {
                LoggerFactory.getLogger(KernelContext.class)
                        .warn(
                                "A kernel on {} runs on after its job has closed. It must return once a call fails.",
                                owner.gpu);
            }
        }
    }

    void close() {
        synchronized (this) {
            closed = true;
        }
        owner.contexts.remove(this);
        holdings.close();
    }

    /** These take the atomics of kernels that map them. */
    private WindowTable shareNearWords(String call) {
        RegionSet regionSet = owner.expose(call, nearWords);
        holdings.add(regionSet::close);
        return WindowTable.onGpu(owner, call, regionSet, nearWords.retain(), true);
    }

    /** These take the atomics of queue pairs: on the GPU if a NIC applies them, and on the host if a CPU does. */
    private WindowTable shareFarWords(String call) {
        SharedMemory memory = farWordsOnHost;
        if (memory == null) {
            RegionSet regionSet = owner.expose(call, farWordsOnGpu);
            holdings.add(regionSet::close);
            return WindowTable.forQueuePairs(owner, call, regionSet, farWordsOnGpu.retain());
        }
        MemorySegment segment = memory.segment();
        RegionSet regionSet =
                owner.fabric.expose(call, device -> device.register(memory, 0, segment.byteSize(), Access.ALL));
        holdings.add(regionSet::close);
        return WindowTable.onHost(owner, call, regionSet, segment, false);
    }

    private KernelContext connect(WindowTable near, WindowTable far) {
        LocalRegions results = owner.fabric.register(device -> device.register(report.asSlice(DISCARD), Access.NONE));
        holdings.add(results::close);
        GpuBuffer watch = holdings.allocate(WATCH_BYTES);
        long counters = holdings.allocate((long) sizes.counters * Long.BYTES).address();
        QueuePairs all = new QueuePairs(
                owner,
                holdings,
                QueuePairOptions.DEFAULT.withDepth(sizes.depth),
                sizes.counters,
                new QueuePairs.Shared(
                        watch.address(), counters, report.address() + DISCARD, results, near.regionSet()));
        queuePairs = all;
        rings = all.rings();
        long timeout = Waiter.nanos(owner.fabric.settings().get(Settings.TIMEOUT));
        watch.copyFrom(MemorySegment.ofArray(
                new long[] {0, 0, timeout, reportAddress, rings.size(), holdings.upload(all.ringAddresses())}));
        boolean mapsPeers = IntStream.range(0, owner.size())
                .anyMatch(peer -> owner.route(peer).mapped());
        words = new Words()
                .add(watch.address())
                .pair(TABLES_VERSION, (all.hasDirect() ? 1 : 0) | (mapsPeers ? 1 : 0) << Short.SIZE)
                .add(all.address())
                .pair(owner.rank(), owner.size())
                .pair(sizes.signals, sizes.counters)
                .pair(sizes.barriers, near.isMappedEverywhere() ? 0 : 1)
                .add(near.words())
                .add(far.words())
                .add(counters, holdings.allocate(barrierWords() * Long.BYTES).address())
                .add(holdings.allocate((RESULT_SLOTS + 1) * Long.BYTES).address())
                .add(reportAddress + RESULTS, report.address() + RESULTS)
                .toArray();
        long key = watch.address();
        owner.context.streams.supervise(key, new Supervision());
        holdings.add(() -> owner.context.streams.supervise(key, null));
        holdings.add(owner.context.driver.origins.add(words, owner, true));
        return this;
    }

    private long barrierWords() {
        return (long) sizes.barriers * owner.size();
    }

    private boolean hasFailed() {
        try {
            check();
            return false;
        } catch (RuntimeException e) {
            return true;
        }
    }

    private @Nullable RuntimeException fault() {
        long code = (long) WORD.getAcquire(report, FAULT);
        long[] details = details();
        return code == 0
                ? null
                : KernelFault.exception(code, details[0], details[1], details[2], owner::whyUnreachable, this::timeout);
    }

    private long[] details() {
        return report.asSlice(DETAILS, 3 * Long.BYTES).toArray(JAVA_LONG);
    }

    private RuntimeException timeout() {
        return new GdaTimeoutException("Rank " + owner.fabric.group().job().rank() + " timed out after "
                + TimeUnit.NANOSECONDS.toMillis(details()[2]) + " ms waiting for " + timedOutWait() + "."
                + Objects.requireNonNullElse(othersAtTimeout, "")
                + " If that is merely slow, allow more time (GDA_TIMEOUT).");
    }

    private String timedOutWait() {
        long[] details = details();
        String what = KernelWait.describe(details[0], details[1], owner.fabric.group());
        if ((long) WORD.getAcquire(report, HAS_VALUES) == 0) {
            return what;
        }
        return what + " (it is " + report.get(JAVA_LONG, VALUES) + ", against "
                + report.get(JAVA_LONG, VALUES + Long.BYTES) + ")";
    }

    /** Asks the other ranks once, and outside the lock, since that may take seconds. */
    private void reportTimeout() {
        String what;
        long waited;
        synchronized (this) {
            if (closed || othersAtTimeout != null || !KernelFault.TIMEOUT.is((long) WORD.getAcquire(report, FAULT))) {
                return;
            }
            othersAtTimeout = "";
            what = timedOutWait();
            waited = details()[2];
        }
        othersAtTimeout = owner.fabric.waiter().stalled(what, waited, true);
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

    private final class Supervision implements Supervisor {

        @Override
        public void launching(Streams.Stream stream) {
            check();
            if (streams.add(stream)) {
                streams.removeIf(Streams.Stream::isGone);
            }
            // A kernel cannot wake a proxy thread that has gone to sleep.
            if (owner.windows.stream().anyMatch(WindowTable::needsProxy)) {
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
                waited = (long) WORD.getAndSet(report, WAITED, 0L);
                waitingFor = (long) WORD.getAcquire(report, WAITING_FOR);
            }
            if (waited > 0) {
                owner.fabric.waiter().noteStall(waited, () -> KernelWait.describe(waitingFor, owner.fabric.group()));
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
