package dev.gda.shmem;

import dev.gda.api.Settings;
import dev.gda.api.failure.Cleanup;
import dev.gda.job.Job;
import dev.gda.job.control.ThreadRanks;
import dev.gda.shmem.aggregate.Aggregators;
import dev.gda.shmem.collective.CollectiveCall;
import dev.gda.shmem.core.ShmemEngine;
import dev.gda.shmem.core.TicketLocks;
import dev.gda.shmem.core.WordWaits;
import dev.gda.shmem.memory.Heap;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One processing element (PE) of an OpenSHMEM job, and its default {@link Context}.
 *
 * <p>Any threads may use it, virtual ones too. The collective calls here belong to {@link #world()}: every PE makes them
 * in the same order, from one thread at a time. Every wait ends with {@code PeerFailedException} once a PE has failed,
 * with {@code GdaTimeoutException} after the timeout if one is set, and with {@code GdaException} on interruption.
 */
public sealed class Shmem extends Context {
    /** The version of the OpenSHMEM specification that this follows. */
    public static final String VERSION = "1.6";

    public static final String NAME = "GDA for Java";

    /** What each PE of {@link #run} or {@link #launch} does. */
    @FunctionalInterface
    public interface Task {
        void run(Shmem shmem) throws Exception;
    }

    private final Heap heap;
    private final Team world;
    private final Team shared;
    private final WordWaits waits;
    private final TicketLocks locks;
    private final AtomicInteger openings = new AtomicInteger(1);
    private @Nullable Aggregators aggregators;

    private Shmem(ShmemEngine engine, Team world) {
        super(engine, world, world.collectives(), true);
        this.heap = engine.heap;
        this.world = world;
        this.shared = Team.predefined(engine, engine.mappedPes());
        this.waits = new WordWaits(engine);
        this.locks = new TicketLocks(engine, waits, transfers, atomics);
    }

    /** Joins the job that this process was started in. Started alone, it is a job of one. */
    public static Shmem init() {
        return init(Settings.defaults());
    }

    public static Shmem init(Settings settings) {
        return init(Job.join(settings));
    }

    /** Starts on a job that has been joined already, and takes it over: closing this closes the job. Collective. */
    public static Shmem init(Job job) {
        ShmemEngine engine = null;
        try {
            engine = new ShmemEngine(job);
            Team world = Team.predefined(engine, IntStream.range(0, job.size()).toArray());
            return engine.storesReach(world.worldPes()) ? new MappedShmem(engine, world) : new Shmem(engine, world);
        } catch (RuntimeException e) {
            if (engine != null) {
                Cleanup.after(e, engine::close);
            }
            throw Cleanup.after(e, job::close);
        }
    }

    /**
     * Joins the job, runs {@code task} and closes. An exception fails the whole job at once and is rethrown; a checked
     * one arrives as the cause of a {@code GdaException}.
     */
    public static void run(Task task) {
        run(Settings.defaults(), task);
    }

    public static void run(Settings settings, Task task) {
        run(Job.join(settings), task);
    }

    /** As {@link #run(Task)}, on a job that has been joined already. */
    public static void run(Job job, Task task) {
        try (Shmem shmem = init(job)) {
            try {
                task.run(shmem);
            } catch (Throwable e) {
                job.abort(e.toString());
                throw ThreadRanks.unchecked(e);
            } finally {
                shmem.openings.updateAndGet(count -> Math.min(count, 1));
            }
        }
    }

    /** Runs {@code pes} PEs as threads of this JVM, waits for them, and rethrows the first failure. */
    public static void launch(int pes, Task task) {
        launch(pes, Settings.defaults(), task);
    }

    public static void launch(int pes, Settings settings, Task task) {
        Job.launch(pes, settings, job -> run(job, task));
    }

    public int myPe() {
        return world.myPe();
    }

    public int nPes() {
        return world.nPes();
    }

    public Job job() {
        return engine.job;
    }

    /** Returns the team of all PEs. */
    public Team world() {
        return world;
    }

    /** Returns the team of the PEs that {@link #mapped} reaches: those on this host, unless a NIC or the proxy is between. */
    public Team shared() {
        return shared;
    }

    /** Returns a new context on {@link #world()}. Not collective. */
    public Context createContext() {
        return world.createContext();
    }

    /**
     * Allocates a zeroed symmetric block, aligned to 64 bytes or more. Collective, and a {@link #barrierAll}; but size 0
     * gives an empty segment at once. Pages are taken when first touched.
     *
     * @throws dev.gda.api.GdaException on all PEs, if their sizes differ, the heap is full or a host lacks the memory
     */
    public MemorySegment malloc(long bytes) {
        return malloc(bytes, 1);
    }

    /** As {@link #malloc(long)}, at a multiple of {@code alignment}: a power of two, up to 2 MiB. */
    public MemorySegment malloc(long bytes, long alignment) {
        return malloc(bytes, alignment, "malloc(" + bytes + (alignment == 1 ? "" : ", " + alignment) + ")");
    }

    /** The PEs compare {@code call}. */
    private MemorySegment malloc(long bytes, long alignment, String call) {
        Heap.checkRequest(bytes, alignment);
        if (bytes == 0) {
            engine.fabric.failure().check();
            return heap.empty();
        }
        barrier(CollectiveCall.Kind.MALLOC);
        MemorySegment block = allocate(bytes, alignment, call);
        world.collectives().sync(CollectiveCall.Kind.MALLOC, 0);
        return block;
    }

    /** As {@link #malloc(long)}, for so many elements. */
    public SymmetricInts mallocInts(long length) {
        return new SymmetricInts(waits, this, mallocArray("mallocInts", length, DataType.INT));
    }

    public SymmetricLongs mallocLongs(long length) {
        return new SymmetricLongs(waits, this, mallocArray("mallocLongs", length, DataType.LONG));
    }

    public SymmetricFloats mallocFloats(long length) {
        return new SymmetricFloats(this, mallocArray("mallocFloats", length, DataType.FLOAT));
    }

    public SymmetricDoubles mallocDoubles(long length) {
        return new SymmetricDoubles(this, mallocArray("mallocDoubles", length, DataType.DOUBLE));
    }

    /**
     * Returns a block of the new size, with the old one's contents and then zeros, and frees the old one. If there is no
     * room it throws, and the old block stays. Given null or an empty segment, it acts as {@code malloc}. Collective.
     */
    public MemorySegment realloc(@Nullable MemorySegment block, long bytes) {
        Heap.checkRequest(bytes, 1);
        if (block == null || block.byteSize() == 0 || bytes == 0) {
            free(block);
            return malloc(bytes);
        }
        Heap.Block old = heap.blockOf(block);
        String call = "realloc(the block at " + old.start + ", " + bytes + ")";
        engine.completeHeld();
        barrier(CollectiveCall.Kind.REALLOC);
        heap.prepareFree(old, call, engine::drain);
        MemorySegment moved = allocate(bytes, 1, call);
        MemorySegment.copy(block, 0, moved, 0, Math.min(bytes, block.byteSize()));
        free(old, block, call);
        return moved;
    }

    /**
     * Frees a block after a {@link #barrierAll}, and after completing the operations of all other contexts; using it or
     * its slices then throws. Collective. Null and empty segments are ignored.
     *
     * <p>If a thread of some PE is using the block in I/O or a native call, it throws on all PEs and changes nothing.
     */
    public void free(@Nullable MemorySegment block) {
        if (block == null || block.byteSize() == 0) {
            return;
        }
        Heap.Block old = heap.blockOf(block);
        String call = "free(the block at " + old.start + ")";
        engine.completeHeld();
        barrier(CollectiveCall.Kind.FREE);
        heap.prepareFree(old, call, engine::drain);
        free(old, block, call);
    }

    /** Returns whether the segment is a live block of this PE's heap, or a slice of one. */
    public boolean isSymmetric(MemorySegment segment) {
        return heap.offsetOf(segment) != Heap.OUTSIDE;
    }

    /**
     * Returns a PE's copy of a symmetric segment for plain loads and stores, or null if that PE is reached through a
     * NIC or the proxy. It lives as long as the block.
     */
    public @Nullable MemorySegment mapped(MemorySegment symmetric, int pe) {
        MemorySegment view = heap.peerView(symmetric, transfers.worldPe(pe));
        if (view != null && engine.check != null) {
            engine.check.noteMapped(pe);
        }
        return view;
    }

    /**
     * Registers native memory, so that transfers over a network use it in place, without a staging copy. Not collective.
     * Closing the memory's arena ends the registration too. Memory of a confined arena is accepted, but still staged.
     */
    public RegisteredBuffer register(MemorySegment memory) {
        return new RegisteredBuffer(engine.register(memory));
    }

    /** Completes the default context's operations, and waits until all PEs have done so. */
    public void barrierAll() {
        barrier(CollectiveCall.Kind.SYNC);
    }

    /** Completes the default context's operations, and starts the wait of a {@link #barrierAll}. */
    public PendingCollective barrierAllAsync() {
        quiet();
        return world.syncAsync();
    }

    /**
     * Returns an aggregator that runs {@code handler} on each item, at the PE that it was pushed to. Collective.
     *
     * @param item a record of primitives, or one number such as {@code Long.class}
     * @throws dev.gda.api.GdaException on all PEs, if their types differ
     */
    public <T> Aggregator<T> aggregator(Class<T> item, Consumer<? super T> handler) {
        return aggregators().open(item, null, Function.identity(), handler);
    }

    /** As above, and what {@code handler} returns goes to {@code onReply} at the PE that pushed. Null is no reply. */
    public <T, R> Aggregator<T> aggregator(
            Class<T> item,
            Class<R> reply,
            Function<? super T, ? extends @Nullable R> handler,
            Consumer<? super R> onReply) {
        return aggregators().open(item, Objects.requireNonNull(reply), handler, onReply);
    }

    /** Waits until a symmetric word on this PE, read as signed, compares as asked, and returns it. */
    public long waitUntilLong(MemorySegment words, long offset, Compare compare, long value) {
        return waits.until(words, offset, Long.BYTES, DataType.LONG, compare, value, null);
    }

    /** Throws {@code GdaTimeoutException} after {@code timeout}. */
    public long waitUntilLong(MemorySegment words, long offset, Compare compare, long value, Duration timeout) {
        return waits.until(words, offset, Long.BYTES, DataType.LONG, compare, value, Objects.requireNonNull(timeout));
    }

    public int waitUntilInt(MemorySegment words, long offset, Compare compare, int value) {
        return (int) waits.until(words, offset, Integer.BYTES, DataType.INT, compare, value, null);
    }

    public int waitUntilInt(MemorySegment words, long offset, Compare compare, int value, Duration timeout) {
        return (int) waits.until(
                words, offset, Integer.BYTES, DataType.INT, compare, value, Objects.requireNonNull(timeout));
    }

    /** As {@link #waitUntilLong}, comparing unsigned, as signals are. */
    public long waitUntilSignal(MemorySegment signal, long offset, Compare compare, long value) {
        return waits.until(signal, offset, Long.BYTES, DataType.UNSIGNED_LONG, compare, value, null);
    }

    public long waitUntilSignal(MemorySegment signal, long offset, Compare compare, long value, Duration timeout) {
        return waits.until(
                signal, offset, Long.BYTES, DataType.UNSIGNED_LONG, compare, value, Objects.requireNonNull(timeout));
    }

    /** Returns whether {@link #waitUntilLong} would return at once. */
    public boolean testLong(MemorySegment words, long offset, Compare compare, long value) {
        return waits.test(words, offset, DataType.LONG, compare, value);
    }

    public boolean testInt(MemorySegment words, long offset, Compare compare, int value) {
        return waits.test(words, offset, DataType.INT, compare, value);
    }

    /** Returns a signal word on this PE. The payloads that it stands for are then visible. */
    public long readSignal(MemorySegment signal, long offset) {
        waits.notYet();
        return waits.read(signal, offset, Long.BYTES);
    }

    /** Returns a set of all the integers in {@code words}, each to be compared with {@code value}. */
    public WaitSet waitSet(MemorySegment words, DataType type, Compare compare, long value) {
        return new WaitSet(engine, waits, words, type, compare, value);
    }

    /**
     * Takes the lock that is this symmetric 64-bit word, which starts as zero. Waiters are served in order of arrival.
     * Not re-entrant. If the wait is interrupted or times out, the job fails, since a place in the queue cannot be left.
     */
    public void lock(MemorySegment lock, long offset) {
        locks.lock(lock, offset);
    }

    /** Takes the lock if nobody holds or awaits it, and returns whether it did. */
    public boolean tryLock(MemorySegment lock, long offset) {
        return locks.tryLock(lock, offset);
    }

    /** Completes the default context's operations, and releases the lock. */
    public void unlock(MemorySegment lock, long offset) {
        locks.unlock(lock, offset);
    }

    /** Ends all PEs with this status, and never returns. See {@link Job#exit}. */
    public void globalExit(int status) {
        engine.job.exit(status);
    }

    /** Nests: for a library that opens and closes inside a program that has. The matching close is a barrier only. */
    public Shmem retain() {
        if (openings.getAndUpdate(count -> count == 0 ? 0 : count + 1) == 0) {
            throw new IllegalStateException("This Shmem is closed. Call Shmem.init for a new one.");
        }
        return this;
    }

    public boolean isOpen() {
        return openings.get() > 0;
    }

    /**
     * Completes this PE's operations, waits until all PEs have closed, and frees everything. After a failure it does not
     * wait. A PE that still expects this one in a collective gets an error. If a thread is using a block in I/O, the heap is
     * freed when that ends.
     */
    @Override
    public void close() {
        int before = openings.getAndUpdate(count -> Math.max(0, count - 1));
        if (before == 1) {
            Cleanup cleanup = new Cleanup();
            if (aggregators != null) {
                cleanup.run(aggregators::requireFinished);
            }
            cleanup.run(engine::close).finish();
        } else if (before == 0) {
            engine.unmap();
        } else if (!engine.fabric.failure().hasEnded()) {
            try {
                transfers.quietPosts();
                try (var _ = engine.fabric.setup().closing("close")) {
                    world.collectives().sync(CollectiveCall.Kind.CLOSE, 0);
                }
            } catch (RuntimeException e) {
                openings.addAndGet(engine.fabric.failure().hasEnded() ? 0 : 1);
                throw e;
            }
        }
    }

    private Aggregators aggregators() {
        if (aggregators == null) {
            Aggregators.Calls calls = new Aggregators.Calls(this::malloc, this::free, this::barrierAll);
            aggregators = new Aggregators(engine.fabric, world, world.collectives(), waits, calls);
        }
        return aggregators;
    }

    private MemorySegment mallocArray(String method, long length, DataType type) {
        return malloc(SymmetricArray.bytes(length, type), 1, method + "(" + length + ")");
    }

    private MemorySegment allocate(long bytes, long alignment, String call) {
        MemorySegment block = heap.allocate(bytes, alignment, call);
        if (engine.check != null) {
            engine.check.add(block);
        }
        return block;
    }

    private void free(Heap.Block old, MemorySegment block, String call) {
        if (engine.check != null) {
            engine.check.remove(block);
        }
        heap.free(old, call, engine::drain);
    }

    private void barrier(CollectiveCall.Kind kind) {
        // A collective begins with an atomic swap, which orders the stores to mapped PEs.
        transfers.quietPosts();
        world.collectives().sync(kind, 0);
    }

    /** See {@link Context.Mapped}. */
    private static final class MappedShmem extends Shmem {
        MappedShmem(ShmemEngine engine, Team world) {
            super(engine, world);
        }

        @Override
        public void putNbi(MemorySegment dest, long to, MemorySegment source, long from, long bytes, int pe) {
            transfers.putMapped(dest, to, source, from, bytes, pe);
        }

        @Override
        public void getNbi(MemorySegment dest, long to, MemorySegment source, long from, long bytes, int pe) {
            transfers.getMapped(dest, to, source, from, bytes, pe);
        }
    }
}
