package dev.gda.job.endpoint;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.concurrent.RunningClock;
import dev.gda.api.failure.Cleanup;
import dev.gda.job.fabric.Connections;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.Rail;
import dev.gda.job.fabric.Route;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One context's way to one peer: a queue pair for data and, where atomics take another rail, one for those, each connected
 * on first use. It keeps signals behind their data, and throws a member's failure in place of the error that it causes.
 *
 * <p>Call it between {@link Endpoints#enter} and {@link Endpoints#leave}. {@code options} are {@link Post} bits.
 */
public final class Endpoint implements AutoCloseable {
    private static final long GRACE_NANOS = TimeUnit.SECONDS.toNanos(10);
    private static final long GRACE_POLL_NANOS = TimeUnit.MICROSECONDS.toNanos(50);

    public final int peer;
    public final Route route;

    /** Whether its {@link Endpoints} list it as having posts that may not have completed. */
    boolean active;

    /** Whether a call on this endpoint has thrown because a queue pair failed. */
    volatile boolean lossReported;

    /** What such a call threw, unless this rank gave the queue pair up itself. */
    volatile @Nullable RuntimeException loss;

    private final Fabric fabric;
    private final Connections connections;
    private final QueuePairOptions sizes;
    private final ContextLock lock;
    private final int locking;
    private final boolean atomicsApart;
    private final boolean ordersAtomics;

    /** Whether the layer above may write to this peer by plain stores, which no queue pair orders. */
    private final boolean bypassed;

    private final MemorySegment word = MemorySegment.ofArray(new long[1]);
    private volatile @Nullable QueuePair data;
    private volatile @Nullable QueuePair atomics;
    private volatile @Nullable GpuTransfers gpu;
    private volatile boolean closed;
    private boolean atomicsInFlight;
    private boolean fenceNext;
    private boolean sourceLent;
    private boolean destLent;

    Endpoint(Fabric fabric, int peer, Route route, QueuePairOptions sizes, ContextLock lock) {
        this.fabric = fabric;
        this.connections = fabric.connections();
        this.peer = peer;
        this.route = route;
        this.sizes = sizes;
        this.lock = lock;
        this.locking = lock.postOption;
        this.atomicsApart = !route.atomics().equals(route.data());
        this.ordersAtomics =
                fabric.routes().device(route.atomics()).capabilities().ordersAtomics();
        this.bypassed = route.mapped() || peer == fabric.group().rank();
    }

    /** Returns the queue pair for puts and gets. */
    public QueuePair data() {
        try {
            return forData();
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    /** Returns the queue pair for atomics, which is {@link #data} unless {@link #atomicsApart}. */
    public QueuePair atomics() {
        try {
            return forAtomics();
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    public boolean isConnected() {
        return data != null;
    }

    public boolean atomicsApart() {
        return atomicsApart;
    }

    public void put(long address, int key, long remote, int remoteKey, long bytes, int options) {
        try {
            forTransfer(key, remoteKey).put(address, key, remote, remoteKey, bytes, next(options));
            afterPut(remoteKey);
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    /** Puts host memory: inline if it is small enough, and then {@code key} is not looked at. */
    public void put(MemorySegment source, long offset, int key, long remote, int remoteKey, long bytes, int options) {
        try {
            forTarget(remoteKey).put(source, offset, key, remote, remoteKey, bytes, next(options));
            afterPut(remoteKey);
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    public void putInline(MemorySegment source, long offset, long remote, int remoteKey, int bytes, int options) {
        try {
            forTarget(remoteKey).putInline(source, offset, remote, remoteKey, bytes, next(options));
            afterPut(remoteKey);
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    /** Puts the low {@code bytes} of {@code value}, from 1 to 8. */
    public void putValue(long value, int bytes, long remote, int remoteKey, int options) {
        try {
            if (bytes == Long.BYTES) {
                forTarget(remoteKey).putLong(value, remote, remoteKey, next(options));
            } else {
                putPartOfWord(forTarget(remoteKey), value, bytes, remote, remoteKey, next(options));
            }
            afterPut(remoteKey);
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    public void get(long address, int key, long remote, int remoteKey, long bytes, int options) {
        try {
            forTransfer(key, remoteKey).get(address, key, remote, remoteKey, bytes, next(options));
            if (hasGpuMemory()) {
                gpu().afterGet(key);
            }
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    /** Adds to a word without waiting. It may overtake earlier puts. */
    public void add(long remote, int remoteKey, long value, int options) {
        try {
            (isStagedWord(remoteKey) ? gpu().stagedOn(route.atomics()) : forAtomics())
                    .atomicAdd(remote, remoteKey, value, next(options));
            atomicsInFlight = true;
            if (hasGpuMemory()) {
                gpu().afterAtomic(remoteKey);
            }
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    /**
     * As {@link #add}, behind this thread's earlier puts and plain stores to the peer. With {@link Post#FENCE} it also
     * follows earlier atomics, which on most devices takes no fence.
     */
    public void signal(long remote, int remoteKey, long value, int options) {
        if (bypassed) {
            VarHandle.fullFence(); // the NIC's atomic must not overtake the stores
        }
        int fence = ordersAtomics ? 0 : options & Post.FENCE;
        long pushes = 0;
        // Nothing orders two queue pairs.
        if (isStagedWord(remoteKey)) {
            quiet();
        } else if (atomicsApart) {
            flush();
        } else if (hasGpuMemory()) {
            try {
                pushes = gpu().beforeSignal(remoteKey);
            } catch (RuntimeException e) {
                throw failed(e);
            }
        }
        add(remote, remoteKey, value, (options & ~Post.FENCE) | (pushes == 0 ? fence : Post.FENCE));
        if (pushes != 0 && ordersAtomics) {
            gpu().settle(pushes);
        }
    }

    /** Waits for a fetch-add, or with {@code swap} a compare-swap, and returns the old value. */
    public long fetch(boolean swap, long remote, int remoteKey, long expected, long value) {
        try {
            return swap
                    ? forAtomics().atomicCompareSwap(remote, remoteKey, expected, value, next(Post.DEFAULT))
                    : forAtomics().atomicFetchAdd(remote, remoteKey, value, next(Post.DEFAULT));
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    /** As {@link #fetch}, but the old value lands at {@code address} by the next quiet. Waits only for room. */
    public void fetchInto(long address, int key, boolean swap, long remote, int remoteKey, long expected, long value) {
        try {
            QueuePair queuePair = forAtomics();
            int options = next(Post.DEFAULT);
            while (swap
                    ? !queuePair.tryAtomicCompareSwap(address, key, remote, remoteKey, expected, value, options, 0)
                    : !queuePair.tryAtomicFetchAdd(address, key, remote, remoteKey, value, options, 0)) {
                queuePair.quiet(locking);
            }
            atomicsInFlight = true;
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    /** Orders earlier puts and atomics before later ones. One queue pair lets only an atomic be overtaken. */
    public void fence() {
        if (atomicsApart || bypassed) {
            quiet();
        } else if (atomicsInFlight) {
            atomicsInFlight = false;
            fenceNext = true;
        }
    }

    /** Waits until earlier puts and gets have completed. */
    public void flush() {
        GpuTransfers transfers = gpu;
        if (transfers == null) {
            quiet(data);
        } else {
            flushWithGpu(transfers);
        }
        destLent = false;
    }

    /** Waits until everything has completed, atomics too. */
    public void quiet() {
        flush();
        if (atomicsApart) {
            quiet(atomics);
        }
        atomicsInFlight = false;
        fenceNext = false;
    }

    /** Starts what {@link #quiet} would wait for, and tells whether all of it has completed. */
    public boolean isIdle() {
        try {
            return poll();
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    public void ringDoorbell() {
        QueuePair puts = data;
        QueuePair updates = atomics;
        try {
            if (puts != null) {
                puts.ringDoorbell(locking);
            }
            if (updates != null && atomicsApart) {
                updates.ringDoorbell(locking);
            }
            for (int i = 0; i < staged().size(); i++) {
                staged().get(i).ringDoorbell(locking);
            }
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    /** Returns a mark that stands for the puts and gets so far. */
    public long mark() {
        withGpu(GpuTransfers::beforeMark);
        QueuePair puts = data;
        return puts == null ? 0 : puts.mark(locking);
    }

    public boolean hasCompleted(long mark) {
        QueuePair puts = data;
        if (puts == null && mark > 0) {
            throw new IllegalArgumentException(mark + " is not a ticket for rank " + peer);
        }
        try {
            return puts == null || puts.hasCompleted(mark, locking);
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    /** Returns how many puts and gets have not completed. */
    public int outstanding() {
        QueuePair puts = data;
        try {
            return puts == null ? 0 : sizes.depth() - puts.freeSlots(locking);
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    /** Notes that a blocking put is reading its caller's memory, until {@link #reclaimSource}. */
    public void lendSource() {
        sourceLent = true;
    }

    /** Waits until lent sources are the caller's again. */
    public void reclaimSource() {
        try {
            if (sourceLent) {
                forData().awaitSources();
                sourceLent = false; // only now: the memory may be another thread's, and this one may be interrupted
            }
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    /** Notes that a blocking get is writing to its caller's memory, until {@link #flush} returns. */
    public void lendDest() {
        destLent = true;
    }

    /**
     * Ends the use of lent memory by gets whose call has thrown. A get cannot be called back, so unless it lands soon,
     * the queue pair must be stopped.
     */
    public void reclaimDest(RuntimeException cause) {
        QueuePair gets = data;
        if (destLent && gets != null) {
            destLent = false;
            if (cause instanceof GdaTimeoutException || !comesToRest(gets)) {
                lossReported = true;
                gets.abort(new GdaException(
                        "This context gave up a get from " + gets.peer()
                                + ", and dropped the connection so that the get"
                                + " could not land later. Use a new context.",
                        cause));
            }
        }
    }

    /** Drops the queue pairs without waiting, which also ends other threads' waits on them. Any thread may call it. */
    @Override
    public void close() {
        closed = true;
        Cleanup cleanup = new Cleanup();
        for (QueuePair queuePair : new QueuePair[] {data, atomics}) {
            if (queuePair != null) {
                cleanup.run(() -> connections.disconnect(queuePair));
            }
        }
        staged().forEach(queuePair -> cleanup.run(() -> gpu().disconnect(queuePair)));
        cleanup.finish();
    }

    /** As {@link #isIdle}, for a thread that looks at another's posts: its error does not count as reported. */
    boolean poll() {
        GpuTransfers transfers = gpu;
        boolean putsDone = poll(data);
        putsDone &= transfers == null || transfers.isIdle();
        return (!atomicsApart || poll(atomics)) && putsDone;
    }

    /** Waits until nothing can land any more. A failed queue pair is at rest, and its error is left for its user. */
    void drain() {
        for (QueuePair queuePair :
                Stream.concat(Stream.of(data, atomics), staged().stream()).toList()) {
            try {
                if (queuePair != null) {
                    queuePair.quiet(locking);
                }
            } catch (GdaException | IllegalStateException e) {
                if (!closed && !hasFailed(queuePair)) {
                    throw lock.failed(e);
                }
            }
        }
    }

    private boolean hasGpuMemory() {
        return fabric.gpuDevices() != null;
    }

    private GpuTransfers gpu() {
        GpuTransfers known = gpu;
        return known != null ? known : makeGpuTransfers();
    }

    private synchronized GpuTransfers makeGpuTransfers() {
        GpuTransfers made = gpu != null
                ? gpu
                : new GpuTransfers(
                        Objects.requireNonNull(fabric.gpuDevices()), peer, route, sizes, locking, this::forData);
        gpu = made;
        return made;
    }

    private void flushWithGpu(GpuTransfers transfers) {
        long pushes;
        try {
            pushes = transfers.beforeFlush();
        } catch (RuntimeException e) {
            throw failed(e);
        }
        quiet(data);
        transfers.settle(pushes);
    }

    private void withGpu(Consumer<GpuTransfers> step) {
        GpuTransfers transfers = gpu;
        try {
            if (transfers != null) {
                step.accept(transfers);
            }
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    private List<QueuePair> staged() {
        GpuTransfers transfers = gpu;
        return transfers == null ? List.of() : transfers.staged;
    }

    private boolean isStagedWord(int remoteKey) {
        return hasGpuMemory() && gpu().isStaged(route.atomics(), remoteKey);
    }

    private QueuePair forTransfer(int key, int remoteKey) {
        return hasGpuMemory() && gpu().isOwnStaged(key) ? gpu().stagedOn(route.data()) : forTarget(remoteKey);
    }

    private QueuePair forTarget(int remoteKey) {
        return hasGpuMemory() && gpu().isStaged(route.data(), remoteKey) ? gpu().stagedOn(route.data()) : forData();
    }

    private void afterPut(int remoteKey) {
        if (hasGpuMemory()) {
            gpu().afterPut(remoteKey);
        }
    }

    private QueuePair forData() {
        QueuePair known = data;
        return known != null ? known : connectData();
    }

    private QueuePair forAtomics() {
        QueuePair known = atomics;
        return known != null ? known : connectAtomics();
    }

    private synchronized QueuePair connectData() {
        QueuePair made = data != null ? data : connect(route.data());
        data = made;
        return keptUnlessClosed(made);
    }

    private synchronized QueuePair connectAtomics() {
        QueuePair made = atomics != null ? atomics : atomicsApart ? connect(route.atomics()) : forData();
        atomics = made;
        return keptUnlessClosed(made);
    }

    private QueuePair connect(Rail rail) {
        return connections.connect(peer, rail, sizes, rail.equals(route.atomics()));
    }

    /** Either {@link #close} sees the new queue pair, or this sees the close. */
    private QueuePair keptUnlessClosed(QueuePair made) {
        if (closed) {
            connections.disconnect(made);
        }
        return made;
    }

    private int next(int options) {
        if (!fenceNext) {
            return options | locking;
        }
        fenceNext = false;
        return options | Post.FENCE;
    }

    private void putPartOfWord(QueuePair queuePair, long value, int bytes, long remote, int remoteKey, int options) {
        if (locking == Post.DEFAULT) {
            word.set(JAVA_LONG_UNALIGNED, 0, value);
            queuePair.putInline(word, 0, remote, remoteKey, bytes, options);
            return;
        }
        while (true) {
            // The word is shared, and no lock may be held while waiting for room.
            synchronized (word) {
                word.set(JAVA_LONG_UNALIGNED, 0, value);
                if (queuePair.tryPutInline(word, 0, remote, remoteKey, bytes, options, 0)) {
                    return;
                }
            }
            queuePair.quiet(locking);
        }
    }

    private void quiet(@Nullable QueuePair queuePair) {
        try {
            if (queuePair != null) {
                queuePair.quiet(locking);
            }
        } catch (RuntimeException e) {
            throw failed(e);
        }
    }

    private boolean poll(@Nullable QueuePair queuePair) {
        return queuePair == null || queuePair.hasCompleted(queuePair.mark(locking), locking);
    }

    private RuntimeException failed(RuntimeException error) {
        if (hasFailed(data) || hasFailed(atomics) || staged().stream().anyMatch(Endpoint::hasFailed)) {
            if (!lossReported) {
                loss = error;
            }
            lossReported = true;
        }
        return lock.failed(error);
    }

    private static boolean hasFailed(@Nullable QueuePair queuePair) {
        return queuePair != null && queuePair.counters().failed();
    }

    /** Waits for a while, through interrupts, until the queue pair is idle or has ended. */
    private boolean comesToRest(QueuePair queuePair) {
        boolean interrupted = false;
        try {
            for (long start = RunningClock.nanos(); !poll(queuePair); ) {
                if (RunningClock.nanos() - start > GRACE_NANOS) {
                    return false;
                }
                interrupted |= Thread.interrupted();
                LockSupport.parkNanos(GRACE_POLL_NANOS);
            }
            return true;
        } catch (GdaException | IllegalStateException ended) {
            return true;
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }
}
