package dev.gda.proxy;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.gda.api.concurrent.Waiter;
import dev.gda.proxy.consumer.CommandFailure;
import dev.gda.proxy.consumer.ProxyThread;
import dev.gda.proxy.consumer.RingStatus;
import dev.gda.proxy.layout.RingLayout;
import dev.gda.proxy.ring.RingBuffer;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Writes commands into a {@link CommandRing} from any number of threads, without a lock and without allocating. Each
 * method waits while the ring is full, and returns its command's number for {@link #await}. {@code flags} are 0, or
 * {@link #FENCE} and {@link #REPORT}. The proxy checks the commands; what it finds comes back from {@code await}.
 */
public final class RingProducer {
    /** A flag: start only after earlier gets and atomics on this queue pair are done. */
    public static final int FENCE = RingLayout.FENCE;

    /** A flag: report this command without waiting for the rest of its batch. All are reported in the end. */
    public static final int REPORT = RingLayout.REPORT;

    private final RingStatus status;
    private final RingBuffer ring;
    private final ProxyThread thread;
    private final Waiter waiter;
    private final AtomicLong claimed = new AtomicLong();
    private final AtomicLong knownTail = new AtomicLong();

    RingProducer(RingStatus status, RingBuffer ring, ProxyThread thread, Waiter waiter) {
        this.status = status;
        this.ring = ring;
        this.thread = thread;
        this.waiter = waiter;
    }

    public long putLong(int queuePair, long value, long remoteAddress, int remoteKey, int flags) {
        long header = header(RingLayout.PUT_INLINE, flags, queuePair) | RingLayout.inline(Long.BYTES);
        long sequence = claim();
        ring.set(ring.write(sequence, header, remoteAddress, remoteKey, 0) + RingLayout.INLINE, value);
        return publish(sequence);
    }

    /** Writes up to 48 bytes, which are copied now. */
    public long putInline(
            int queuePair, MemorySegment source, long offset, long remoteAddress, int remoteKey, int bytes, int flags) {
        Objects.checkFromIndexSize(offset, bytes, source.byteSize());
        Objects.checkFromIndexSize(0, bytes, RingLayout.INLINE_BYTES);
        long header = header(RingLayout.PUT_INLINE, flags, queuePair) | RingLayout.inline(bytes);
        long sequence = claim();
        long slot = ring.write(sequence, header, remoteAddress, remoteKey, 0);
        try {
            ring.writeInline(slot, source, offset, bytes);
        } catch (RuntimeException unreadableSource) {
            // A number that was claimed must be published, or the ring stops there.
            ring.set(slot + RingLayout.HEADER, header(RingLayout.NOP, 0, queuePair));
            publish(sequence);
            throw unreadableSource;
        }
        return publish(sequence);
    }

    public long put(
            int queuePair, long localAddress, int localKey, long remoteAddress, int remoteKey, long bytes, int flags) {
        return transfer(
                header(RingLayout.PUT, flags, queuePair), localAddress, localKey, remoteAddress, remoteKey, bytes);
    }

    public long get(
            int queuePair, long localAddress, int localKey, long remoteAddress, int remoteKey, long bytes, int flags) {
        return transfer(
                header(RingLayout.GET, flags, queuePair), localAddress, localKey, remoteAddress, remoteKey, bytes);
    }

    public long atomicAdd(int queuePair, long remoteAddress, int remoteKey, long value, int flags) {
        return atomic(header(RingLayout.ADD, flags, queuePair), 0, 0, remoteAddress, remoteKey, 0, value);
    }

    /** On completion, the old value is in the 8 registered, aligned bytes at {@code localAddress}. */
    public long atomicFetchAdd(
            int queuePair, long localAddress, int localKey, long remoteAddress, int remoteKey, long value, int flags) {
        long header = header(RingLayout.ADD, flags | RingLayout.FETCH_REQUIRED, queuePair);
        return atomic(header, localAddress, localKey, remoteAddress, remoteKey, 0, value);
    }

    /** On completion, the old value is in the 8 registered, aligned bytes at {@code localAddress}. */
    public long atomicCompareSwap(
            int queuePair,
            long localAddress,
            int localKey,
            long remoteAddress,
            int remoteKey,
            long expected,
            long value,
            int flags) {
        long header = header(RingLayout.COMPARE_SWAP, flags | RingLayout.FETCH_REQUIRED, queuePair);
        return atomic(header, localAddress, localKey, remoteAddress, remoteKey, expected, value);
    }

    /** Writes any command: 128 bytes, laid out as the manual gives them, of which the sequence word is ignored. */
    public long submit(byte[] command) {
        if (command.length != RingLayout.COMMAND_BYTES) {
            throw new IllegalArgumentException(
                    "A command has " + RingLayout.COMMAND_BYTES + " bytes, not " + command.length);
        }
        int skipped = (int) RingLayout.HEADER;
        long sequence = claim();
        MemorySegment.copy(
                command, skipped, ring.memory, JAVA_BYTE, ring.slot(sequence) + skipped, command.length - skipped);
        return publish(sequence);
    }

    /** Waits until {@link CommandRing#hasCompleted}. With {@link #REPORT}, no later command delays that. */
    public void await(int queuePair, long sequence) {
        long wait = Waiter.BEGIN;
        while (!status.hasCompleted(queuePair, sequence)) {
            wait = waiter.pause(wait);
            if (Waiter.needsReport(wait)) {
                long completed = ring.acquire(RingLayout.state(queuePair) + RingLayout.STATE_COMPLETED);
                wait = waiter.report(
                        wait,
                        "command " + sequence + " to " + status.tracker(queuePair).link.peer
                                + "; the last to complete there was " + completed);
            }
        }
    }

    private long transfer(long header, long local, int localKey, long remote, int remoteKey, long bytes) {
        long sequence = claim();
        ring.writeTransfer(ring.write(sequence, header, remote, remoteKey, localKey), local, bytes);
        return publish(sequence);
    }

    private long atomic(long header, long local, int localKey, long remote, int remoteKey, long expected, long value) {
        long sequence = claim();
        ring.writeAtomic(ring.write(sequence, header, remote, remoteKey, localKey), local, expected, value);
        return publish(sequence);
    }

    private long header(int operation, int flags, int queuePair) {
        CommandFailure failure = status.tracker(queuePair).failure();
        if (failure != null) {
            throw failure.toException();
        }
        if (flags != (flags & 0xff)) {
            throw new IllegalArgumentException("Unknown flags " + flags + ". Combine the constants of RingLayout.");
        }
        return RingLayout.header(operation, flags, queuePair, RingLayout.NO_COUNTER);
    }

    /** Claims a number only once its slot is free, so that a wait that is given up leaves no gap in the ring. */
    private long claim() {
        long wait = Waiter.BEGIN;
        while (true) {
            long last = claimed.get();
            if (last - knownTail.getAcquire() >= ring.slots) {
                // Acquire, paired with the proxy's release: it has finished reading the slots before the tail.
                long tail = ring.acquire(RingLayout.RING_TAIL);
                if (last - tail >= ring.slots) {
                    status.throwIfAborted();
                    wait = waiter.pause(wait);
                    wait = Waiter.needsReport(wait)
                            ? waiter.report(
                                    wait,
                                    "room in a command ring; the proxy has taken " + tail + " of " + last + " commands")
                            : wait;
                    continue;
                }
                knownTail.setRelease(tail);
            }
            if (claimed.compareAndSet(last, last + 1)) {
                return last + 1;
            }
        }
    }

    private long publish(long sequence) {
        ring.release(ring.slot(sequence) + RingLayout.SEQUENCE, sequence);
        thread.wake();
        return sequence;
    }
}
