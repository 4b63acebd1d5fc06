package dev.gda.proxy;

import dev.gda.api.GdaException;
import dev.gda.api.SharedMemory;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.os.Arenas;
import dev.gda.proxy.consumer.Destination;
import dev.gda.proxy.consumer.ProxyThread;
import dev.gda.proxy.consumer.RingConsumer;
import dev.gda.proxy.consumer.RingStatus;
import dev.gda.proxy.layout.RingLayout;
import dev.gda.proxy.ring.RingBuffer;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A ring that a proxy drains for any number of producers: a {@link #producer()} for Java threads, or anything else that
 * writes the manual's layout into its {@link #memory()}. Closing the device aborts the ring, but leaves its memory, which
 * a GPU may have pinned, until {@link #close}. Thread-safe.
 */
public final class CommandRing implements AutoCloseable {
    private final ProxyThread thread;
    private final Consumer<CommandRing> onClose;
    private final RingStatus status;
    private final SharedMemory memory;
    private final RingBuffer ring;
    private final RingConsumer consumer;
    private final RingProducer producer;
    private boolean closed;

    CommandRing(
            ProxyThread thread,
            Waiter waiter,
            List<@Nullable Destination> destinations,
            int slots,
            int counters,
            Consumer<CommandRing> onClose) {
        if (Integer.bitCount(slots) != 1 || slots < 1 || slots > RingLayout.MAX_SLOTS) {
            throw new IllegalArgumentException(
                    "A ring's slots must be a power of two up to " + RingLayout.MAX_SLOTS + ", not " + slots);
        }
        if (destinations.size() > RingLayout.MAX_QUEUE_PAIRS) {
            throw new IllegalArgumentException("A proxy's ring takes at most " + RingLayout.MAX_QUEUE_PAIRS
                    + " queue pairs, not " + destinations.size() + ". Spread them over several rings.");
        }
        if (counters < 0 || counters > RingLayout.MAX_COUNTERS) {
            throw new IllegalArgumentException("A proxy's ring has from 0 to " + RingLayout.MAX_COUNTERS
                    + " counters, not " + counters + ". Spread them over several rings or GPU contexts.");
        }
        this.thread = thread;
        this.onClose = onClose;
        this.memory = SharedMemory.allocate(RingBuffer.bytes(slots, destinations.size(), counters));
        this.ring = new RingBuffer(memory.segment(), slots, destinations.size(), counters);
        this.consumer = new RingConsumer(ring, destinations, thread.counts, false);
        this.status = new RingStatus(ring, consumer);
        this.producer = new RingProducer(status, ring, thread, waiter);
        thread.add(consumer);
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
        thread.expectWork();
    }

    /**
     * Returns whether the commands to one queue pair have completed, up to number {@code sequence}, which is one of
     * them. Other queue pairs' errors are not its concern.
     *
     * @throws GdaException if that can no longer happen; a {@link CommandFailedException} names the command at fault
     */
    public boolean hasCompleted(int queuePair, long sequence) {
        return status.hasCompleted(queuePair, sequence);
    }

    /** Throws the ring's earliest failure, if a command or queue pair has failed or the ring has been aborted. */
    public void check() {
        status.check();
    }

    /** Sets the abort word, which ends the producers' waits. Commands that they have written are still posted. */
    public synchronized void abort(GdaException cause) {
        if (!closed) {
            status.abort(cause);
        }
    }

    /** Frees the ring without waiting for its commands. Stop its producers and unpin it first. */
    @Override
    public synchronized void close() {
        if (!closed) {
            closed = true;
            thread.remove(consumer);
            thread.awaitPass();
            onClose.accept(this);
            Arenas.closeEventually(memory::close);
        }
    }
}
