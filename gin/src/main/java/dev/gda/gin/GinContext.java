package dev.gda.gin;

import dev.gda.api.Post;
import dev.gda.api.concurrent.Waiter;
import dev.gda.gin.internal.CheckedGinOps;
import dev.gda.gin.internal.CheckedWindows;
import dev.gda.gin.internal.GinEngine;
import dev.gda.gin.internal.GinOps;
import dev.gda.gin.internal.SignalWaits;
import dev.gda.gin.internal.TeamBarriers;
import dev.gda.gin.internal.WindowMemory;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.FailureState;
import dev.gda.job.fabric.PeerMemory;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * An independent channel to every rank, this one included, with its own signals, counters and barriers. No order holds
 * between contexts, among puts, or among gets. A destination always comes before its source, and offsets are in bytes.
 *
 * <p>A <b>signal</b> is a 64-bit word at the target, named by index or by window and offset. Seeing a strong one (the
 * default) means that its payload and the sender's earlier puts and signals to this rank on this context are visible; a
 * {@link #WEAK} one vouches for its own payload alone. A <b>counter</b> is at the origin, and steps when a put's source
 * may be reused.
 *
 * <p>A call with a bad argument throws and sends nothing. One thread at a time, unless the context is
 * {@link ContextOptions#threadSafe}; but threads that never post may read and wait for signals meanwhile. Nothing here
 * allocates, once a peer has been reached through a window.
 */
public final class GinContext implements AutoCloseable {
    /** In place of a signal or a counter. */
    public static final int NONE = -1;

    /** The options of a strong signal and an immediate doorbell. */
    public static final int DEFAULT = 0;

    /** An option: the operation may wait for a later one to that peer, {@link #ringDoorbells}, or a call that waits. */
    public static final int DEFER_DOORBELL = Post.DEFER_DOORBELL;

    /** An option: the signal vouches only for its own payload. */
    public static final int WEAK = 2;

    /** A cache line each, since different senders write different signals. */
    static final long SIGNAL_STRIDE = 64;

    private final GinEngine engine;
    private final Fabric fabric;
    private final FailureState failure;
    private final GinTeam world;
    private final int number;
    private final ContextOptions options;
    private final WindowMemory words;
    private final MemorySegment ownWords;
    private final GinOps operations;
    private final SignalWaits waits;
    private final TeamBarriers barriers;

    /** Null unless the check is on. It then takes the place of {@link #operations}. */
    private final @Nullable CheckedGinOps check;

    GinContext(
            GinEngine engine,
            GinTeam world,
            int number,
            ContextOptions options,
            WindowMemory words,
            @Nullable CheckedWindows windows) {
        this.engine = engine;
        this.fabric = engine.fabric;
        this.failure = fabric.failure();
        this.world = world;
        this.number = number;
        this.options = options;
        this.words = words;
        this.ownWords = words.segment();
        // Under the check, a get is carried out by whichever thread completes it.
        boolean threadSafe = options.threadSafe() || windows != null;
        this.operations =
                new GinOps(engine.endpoints, world.size(), options.queuePairs(), options.counters(), threadSafe);
        this.check = windows == null
                ? null
                : new CheckedGinOps(
                        windows,
                        words,
                        "the signals (64 bytes each) of context " + number,
                        operations,
                        options.threadSafe());
        this.waits = new SignalWaits(engine, operations, options.describer(), check);
        this.barriers = new TeamBarriers(
                fabric, words, options.signals() * SIGNAL_STRIDE, options.barriers(), operations, waits);
        engine.adopt(operations, words);
    }

    static long bytesFor(ContextOptions options, int ranks) {
        return options.signals() * SIGNAL_STRIDE + TeamBarriers.bytes(options.barriers(), ranks) + Long.BYTES;
    }

    public ContextOptions options() {
        return options;
    }

    /** Starts a copy to the peer. Leave the source alone until a flush or a barrier. */
    public void put(int peer, Window dest, long destOffset, Window source, long sourceOffset, long bytes) {
        // Apart from the general form, which compiles too large to be inlined in a program that uses all of it.
        PeerMemory to = checkPut(peer, dest, destOffset, source, sourceOffset, bytes, NONE, DEFAULT);
        if (check == null) {
            operations.put(peer, to, destOffset, source.memory, sourceOffset, bytes, NONE, DEFAULT);
        } else {
            put(peer, dest, destOffset, source, sourceOffset, bytes, NONE, 0, NONE, DEFAULT);
        }
    }

    /** As the plain put, and then adds 1 to the peer's {@code signal}. */
    public void put(int peer, Window dest, long destOffset, Window source, long sourceOffset, long bytes, int signal) {
        put(peer, dest, destOffset, source, sourceOffset, bytes, signal, 1, NONE, DEFAULT);
    }

    /** As the plain put, and adds {@code add} to the peer's {@code signal} and steps {@code counter}, unless NONE. */
    public void put(
            int peer,
            Window dest,
            long destOffset,
            Window source,
            long sourceOffset,
            long bytes,
            int signal,
            long add,
            int counter,
            int options) {
        if (signal != NONE) {
            putSignalled(
                    peer,
                    dest,
                    destOffset,
                    source,
                    sourceOffset,
                    bytes,
                    words,
                    offsetOf(signal),
                    add,
                    counter,
                    options);
            return;
        }
        PeerMemory to = checkPut(peer, dest, destOffset, source, sourceOffset, bytes, counter, options);
        if (check != null) {
            check.put(peer, dest.memory, destOffset, source.memory, sourceOffset, bytes, counter, options, null);
        } else {
            operations.put(peer, to, destOffset, source.memory, sourceOffset, bytes, counter, options & DEFER_DOORBELL);
        }
        posted(options);
    }

    /** A put whose signal is the aligned word at {@code signalOffset} in the peer's piece of {@code signals}. */
    public void put(
            int peer,
            Window dest,
            long destOffset,
            Window source,
            long sourceOffset,
            long bytes,
            Window signals,
            long signalOffset,
            long add,
            int counter,
            int options) {
        putSignalled(
                peer,
                dest,
                destOffset,
                source,
                sourceOffset,
                bytes,
                signals.memory,
                signalOffset,
                add,
                counter,
                options);
    }

    private void putSignalled(
            int peer,
            Window dest,
            long destOffset,
            Window source,
            long sourceOffset,
            long bytes,
            WindowMemory signals,
            long signalOffset,
            long add,
            int counter,
            int options) {
        PeerMemory to = checkPut(peer, dest, destOffset, source, sourceOffset, bytes, counter, options);
        PeerMemory word = signals.signalWord(fabric, peer, signalOffset);
        if (check != null) {
            check.put(
                    peer,
                    dest.memory,
                    destOffset,
                    source.memory,
                    sourceOffset,
                    bytes,
                    counter,
                    options,
                    signalAt(signals, signalOffset, add, options));
        } else {
            operations.put(peer, to, destOffset, source.memory, sourceOffset, bytes, counter, DEFER_DOORBELL);
            operations.signal(peer, word, signalOffset, add, (options & WEAK) != 0, true, options & DEFER_DOORBELL);
        }
        posted(options);
    }

    /** Writes the low {@code bytes} bytes of {@code value}, from 1 to 8, little-endian. */
    public void putValue(int peer, Window dest, long destOffset, long value, int bytes) {
        putValue(peer, dest, destOffset, value, bytes, NONE, 0, DEFAULT);
    }

    public void putValue(
            int peer, Window dest, long destOffset, long value, int bytes, int signal, long add, int options) {
        begin(options);
        if (bytes < 1 || bytes > Long.BYTES) {
            throw new IllegalArgumentException("A value has from 1 to 8 bytes, not " + bytes + ". Use put for more.");
        }
        PeerMemory to = dest.memory.writable(fabric, peer, destOffset, bytes);
        if (check != null) {
            check.putValue(
                    peer,
                    dest.memory,
                    destOffset,
                    value,
                    bytes,
                    options,
                    signal == NONE ? null : signalAt(words, offsetOf(signal), add, options));
        } else if (signal == NONE) {
            operations.putValue(peer, to, destOffset, value, bytes, options & DEFER_DOORBELL);
        } else {
            long offset = offsetOf(signal);
            PeerMemory word = words.piece(fabric, peer);
            operations.putValue(peer, to, destOffset, value, bytes, DEFER_DOORBELL);
            operations.signal(peer, word, offset, add, (options & WEAK) != 0, true, options & DEFER_DOORBELL);
        }
        posted(options);
    }

    /** Starts a copy from the peer's {@code source}. It has landed after a flush or a barrier. */
    public void get(int peer, Window dest, long destOffset, Window source, long sourceOffset, long bytes) {
        get(peer, dest, destOffset, source, sourceOffset, bytes, DEFAULT);
    }

    public void get(int peer, Window dest, long destOffset, Window source, long sourceOffset, long bytes, int options) {
        begin(options);
        PeerMemory from = source.memory.piece(fabric, peer);
        source.memory.checkRange(peer, from.size(), sourceOffset, bytes);
        WindowMemory into = dest.memory;
        into.checkOwn(fabric, destOffset, bytes);
        if (into.host != null && into.host.isReadOnly()) {
            throw into.readOnly(world.rank());
        }
        if (check != null) {
            check.get(peer, into, destOffset, source.memory, sourceOffset, bytes, options);
            return;
        }
        operations.get(peer, into, destOffset, from, sourceOffset, bytes, options & DEFER_DOORBELL);
        posted(options);
    }

    /** Adds 1 to the peer's signal, strongly. */
    public void signal(int peer, int signal) {
        signal(peer, signal, 1, DEFAULT);
    }

    public void signal(int peer, int signal, long add, int options) {
        signal(peer, words, offsetOf(signal), add, options);
    }

    public void signal(int peer, Window signals, long offset, long add, int options) {
        signal(peer, signals.memory, offset, add, options);
    }

    public long readSignal(int signal) {
        return waits.read(ownWords, offsetOf(signal));
    }

    public long readSignal(Window signals, long offset) {
        return waits.read(ownSignal(signals, offset), offset);
    }

    /** Waits until the signal has reached {@code least}, and returns its value. See {@link #hasReached}. */
    public long waitSignal(int signal, long least) {
        return waitSignal(signal, least, Long.SIZE);
    }

    /** Looks only at the low {@code bits} bits, and returns those. */
    public long waitSignal(int signal, long least, int bits) {
        long limit = fabric.waiter().timeoutNanos();
        return waits.await(
                ownWords, offsetOf(signal), least, checkBits(bits, Long.SIZE), limit, SignalWaits.SIGNAL, signal);
    }

    /** Throws {@code GdaTimeoutException} after {@code limit}, in place of the job's timeout. */
    public long waitSignal(int signal, long least, int bits, Duration limit) {
        long nanos = Waiter.nanos(limit);
        return waits.await(
                ownWords, offsetOf(signal), least, checkBits(bits, Long.SIZE), nanos, SignalWaits.SIGNAL, signal);
    }

    public long waitSignal(Window signals, long offset, long least, int bits) {
        MemorySegment memory = ownSignal(signals, offset);
        long limit = fabric.waiter().timeoutNanos();
        return waits.await(memory, offset, least, checkBits(bits, Long.SIZE), limit, "the signal at offset", offset);
    }

    /** Sets the signal to 0. No update may be on its way to it. */
    public void resetSignal(int signal) {
        reset(ownWords, offsetOf(signal));
    }

    public void resetSignal(Window signals, long offset) {
        reset(ownSignal(signals, offset), offset);
    }

    /** Returns the counter's 56 bits. */
    public long readCounter(int counter) {
        begin(DEFAULT);
        long value = waits.readCounter(checkCounter(counter));
        if (check != null) {
            check.stepCounter(counter); // for the next reading
        }
        return value;
    }

    public long waitCounter(int counter, long least) {
        return waitCounter(counter, least, SignalWaits.COUNTER_BITS);
    }

    public long waitCounter(int counter, long least, int bits) {
        begin(DEFAULT);
        return waits.awaitCounter(checkCounter(counter), least, checkBits(bits, SignalWaits.COUNTER_BITS));
    }

    /** Sets the counter to 0. The puts that name it must have been waited for or flushed. */
    public void resetCounter(int counter) {
        begin(DEFAULT);
        operations.resetCounter(checkCounter(counter));
    }

    /**
     * The comparison of every wait: subtracts, keeps the low {@code bits} bits, and succeeds if the highest is clear.
     * With 8 bits, 3 has reached 250. A waiter must therefore stay within half the range of what it waits for.
     */
    public static boolean hasReached(long value, long least, int bits) {
        return SignalWaits.hasReached(value, least, checkBits(bits, Long.SIZE));
    }

    /** Starts the operations whose doorbell was deferred. */
    public void ringDoorbells() {
        begin(DEFAULT);
        if (check != null) {
            check.ringDoorbells();
        }
        operations.ringDoorbells();
    }

    /** Waits until the sources of earlier puts are free and earlier gets have landed. Puts need not have arrived. */
    public void flush() {
        begin(DEFAULT);
        if (check != null) {
            check.flush();
        }
        operations.complete(false);
    }

    /** Starts a flush of one peer, and returns the ticket for {@link #isFlushed} and {@link #waitFlush}. */
    public long flushAsync(int peer) {
        long ticket = operations.mark(beginWith(peer));
        if (check != null) {
            check.ringDoorbells();
        }
        operations.hasCompleted(peer, ticket);
        return ticket;
    }

    public boolean isFlushed(int peer, long ticket) {
        return operations.hasCompleted(flushHeld(peer), ticket);
    }

    public void waitFlush(int peer, long ticket) {
        waits.awaitFlush(flushHeld(peer), ticket);
    }

    /** As {@link #flush}, and also waits until earlier puts and signals have arrived. */
    public void quiet() {
        quiet(false);
    }

    /** Barrier 0 of all ranks, at {@link BarrierLevel#PUT_AND_GET}. */
    public void barrier() {
        barrier(world, 0, BarrierLevel.PUT_AND_GET);
    }

    /** Waits until all members have called it with this team and index. Barriers that run at once need two indices. */
    public void barrier(GinTeam team, int index, BarrierLevel level) {
        begin(DEFAULT);
        checkIndex(index, options.barriers(), "barrier");
        if (team.fabric != fabric) {
            throw new IllegalArgumentException("Team " + team + " belongs to another Gin");
        }
        if (level == BarrierLevel.PUT_AND_GET) {
            quiet(true);
        }
        if (check == null) {
            barriers.await(team.ranks, team.rank(), index);
        } else {
            check.barrier(team.ranks, index, () -> barriers.await(team.ranks, team.rank(), index));
        }
    }

    /**
     * Completes this context's operations, whichever thread posted them, and destroys it. Collective. Closing its {@code
     * Gin} does so too. If it throws, nothing has changed, and it can be repeated; a lost post is thrown only once.
     */
    @Override
    public void close() {
        if (check == null) {
            engine.close(operations, toString());
        } else {
            check.close(() -> engine.close(operations, toString()));
        }
    }

    @Override
    public String toString() {
        return "context " + number;
    }

    private void begin(int options) {
        failure.check();
        if ((options & ~(DEFER_DOORBELL | WEAK)) != 0 || words.isReleased()) {
            throw words.isReleased()
                    ? new IllegalStateException("Cannot use " + this + ": it has been destroyed")
                    : new IllegalArgumentException("Unknown options " + options + ". Combine those of GinContext.");
        }
    }

    private int beginWith(int peer) {
        begin(DEFAULT);
        WindowMemory.checkPeer(peer, world.size());
        return peer;
    }

    private int flushHeld(int peer) {
        beginWith(peer);
        if (check != null) {
            check.flush(peer);
        }
        return peer;
    }

    private void quiet(boolean beforeBarrier) {
        begin(DEFAULT);
        if (check != null) {
            check.quiet(beforeBarrier);
        }
        operations.complete(true);
        VarHandle.fullFence(); // for those that went by stores
    }

    private void reset(MemorySegment signals, long offset) {
        if (check != null) {
            check.signalReset(signals, offset);
        }
        GinOps.WORD.setVolatile(signals, offset, 0L);
    }

    private static CheckedGinOps.Signal signalAt(WindowMemory window, long offset, long add, int options) {
        return new CheckedGinOps.Signal(window, offset, add, (options & WEAK) != 0);
    }

    private void signal(int peer, WindowMemory signals, long offset, long add, int options) {
        begin(options);
        PeerMemory word = signals.signalWord(fabric, peer, offset);
        if (check != null) {
            check.signal(peer, signalAt(signals, offset, add, options), options);
            return;
        }
        operations.signal(peer, word, offset, add, (options & WEAK) != 0, false, options & DEFER_DOORBELL);
        posted(options);
    }

    private void posted(int options) {
        if ((options & DEFER_DOORBELL) != 0) {
            operations.noteDeferred();
        }
    }

    private PeerMemory checkPut(
            int peer,
            Window dest,
            long offset,
            Window source,
            long sourceOffset,
            long bytes,
            int counter,
            int options) {
        begin(options);
        if (counter != NONE) {
            checkCounter(counter);
        }
        source.memory.checkOwn(fabric, sourceOffset, bytes);
        return dest.memory.writable(fabric, peer, offset, bytes);
    }

    private MemorySegment ownSignal(Window signals, long offset) {
        signals.memory.checkOwn(fabric, offset, Long.BYTES);
        signals.memory.checkAligned(signals.memory.address, offset);
        return signals.segment();
    }

    private long offsetOf(int signal) {
        return checkIndex(signal, options.signals(), "signal") * SIGNAL_STRIDE;
    }

    private int checkCounter(int counter) {
        return checkIndex(counter, options.counters(), "counter");
    }

    private int checkIndex(int index, int count, String kind) {
        if (index < 0 || index >= count) {
            throw noSuch(kind, index, count);
        }
        return index;
    }

    private IllegalArgumentException noSuch(String kind, int index, int count) {
        return new IllegalArgumentException("There is no " + kind + " " + index + ": " + this + " has " + count
                + ". Ask for more in its ContextOptions.");
    }

    private static int checkBits(int bits, int most) {
        if (bits < 1 || bits > most) {
            throw new IllegalArgumentException("A wait compares from 1 to " + most + " bits, not " + bits);
        }
        return bits;
    }
}
