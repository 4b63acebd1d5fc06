package dev.gda.proxy;

import dev.gda.api.GdaException;
import dev.gda.api.SharedMemory;
import dev.gda.api.failure.Failures;
import dev.gda.proxy.layout.RingLayout;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A ring that a proxy drains for any number of producers: a {@link #producer()} for Java threads, or anything else that
 * writes the manual's layout into its {@link #memory()}. Closing the device aborts the ring, but leaves its memory, which
 * a GPU may have pinned, until {@link #close}. Thread-safe.
 */
public final class CommandRing implements AutoCloseable {
    private final WrappingDevice device;
    private final SharedMemory memory;
    private final Ring ring;
    private final Drain drain;
    private final RingProducer producer;
    private volatile @Nullable GdaException aborted;
    private boolean closed;

    CommandRing(WrappingDevice device, List<@Nullable Link> links, int slots, int counters) {
        if (Integer.bitCount(slots) != 1 || slots < 1 || slots > RingLayout.MAX_SLOTS) {
            throw new IllegalArgumentException(
                    "A ring's slots must be a power of two up to " + RingLayout.MAX_SLOTS + ", not " + slots);
        }
        if (links.size() > RingLayout.MAX_QUEUE_PAIRS) {
            throw new IllegalArgumentException("A proxy's ring takes at most " + RingLayout.MAX_QUEUE_PAIRS
                    + " queue pairs, not " + links.size() + ". Spread them over several rings.");
        }
        if (counters < 0 || counters > RingLayout.MAX_COUNTERS) {
            throw new IllegalArgumentException("A proxy's ring has from 0 to " + RingLayout.MAX_COUNTERS
                    + " counters, not " + counters + ". Spread them over several rings or GPU contexts.");
        }
        this.device = device;
        this.memory = SharedMemory.allocate(Ring.bytes(slots, links.size(), counters));
        this.ring = new Ring(memory.segment(), slots, links.size(), counters);
        this.drain = new Drain(ring, links, device.thread.tally, false);
        this.producer = new RingProducer(this, ring, device.thread, device.waiter());
        device.thread.add(drain);
    }

    /** Returns the whole ring: a page-aligned shared mapping, which a GPU driver can pin. */
    public MemorySegment memory() {
        return ring.memory;
    }

    public int slots() {
        return ring.slots;
    }

    /** Returns the producer for Java threads. It counts slots by itself, so it must be the ring's only kind. */
    public RingProducer producer() {
        return producer;
    }

    /** Returns how many commands that name this counter, from 0, have completed. */
    public long counter(int index) {
        return ring.acquire(ring.counter(Objects.checkIndex(index, ring.counters)));
    }

    /** Ends the proxy thread's sleep, if any: for a caller who knows that commands are about to come. */
    public void wake() {
        device.thread.expectWork();
    }

    /**
     * Returns whether the commands to one queue pair have completed, up to number {@code sequence}, which is one of
     * them. Other queue pairs' errors are not its concern.
     *
     * @throws GdaException if that can no longer happen; a {@link CommandFailedException} names the command at fault
     */
    public boolean hasCompleted(int queuePair, long sequence) {
        Lane lane = lane(queuePair);
        // The failure is read first: once it is there, the completed word is final.
        Lane.Failure failure = lane.failure();
        if (ring.acquire(RingLayout.state(queuePair) + RingLayout.STATE_COMPLETED) >= sequence) {
            return true;
        }
        if (failure != null) {
            throw exceptionFor(failure);
        }
        throwIfAborted();
        return false;
    }

    /** Throws the ring's earliest failure, if a command or queue pair has failed or the ring has been aborted. */
    public void check() {
        long word = ring.acquire(RingLayout.RING_ERROR);
        for (int index = 0; word != 0 && index < ring.queuePairs; index++) {
            Lane lane = drain.lane(index);
            Lane.Failure failure = lane == null ? null : lane.failure();
            if (failure != null && RingLayout.errorWord(failure.sequence(), failure.error()) == word) {
                throw exceptionFor(failure);
            }
        }
        CommandFailedException misdirected = drain.misdirected();
        if (misdirected != null) {
            throw new CommandFailedException(misdirected);
        }
        throwIfAborted();
    }

    /** Sets the abort word, which ends the producers' waits. Commands that they have written are still posted. */
    public synchronized void abort(GdaException cause) {
        if (aborted == null && !closed) {
            aborted = cause;
            ring.release(RingLayout.RING_ABORT, 1);
        }
    }

    /** Frees the ring without waiting for its commands. Stop its producers and unpin it first. */
    @Override
    public synchronized void close() {
        if (!closed) {
            closed = true;
            device.thread.remove(drain);
            device.thread.awaitPass();
            device.forgetRing(this);
            memory.close();
        }
    }

    Lane lane(int queuePair) {
        Lane lane = queuePair < 0 ? null : drain.lane(queuePair);
        if (lane == null) {
            throw new IllegalArgumentException("This ring has no queue pair " + queuePair + ". Name one of the "
                    + ring.queuePairs + " entries that it was attached with, and not a null one.");
        }
        return lane;
    }

    void throwIfAborted() {
        if (ring.acquire(RingLayout.RING_ABORT) != 0) {
            GdaException cause = aborted;
            throw cause == null ? new GdaException("A producer has aborted this ring") : Failures.here(cause);
        }
    }

    static RuntimeException exceptionFor(Lane.Failure failure) {
        RuntimeException cause = failure.cause();
        if (cause instanceof CommandFailedException malformed) {
            return new CommandFailedException(malformed);
        }
        // A lost peer is no command's fault, and callers catch it by its own type.
        return failure.error() == CommandError.CONNECTION
                ? Failures.here(cause)
                : new CommandFailedException(
                        failure.sequence(), failure.error(), String.valueOf(cause.getMessage()), cause);
    }
}
