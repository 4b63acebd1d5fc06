package dev.gda.api;

import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * A reliable connection to one peer, on which this side reads and writes the peer's registered memory.
 *
 * <p>Each side sends its {@link #endpoint()} to the other by any means and calls {@link #connect}. Post once both have
 * connected. An lkey comes from a {@link Region}, and an rkey from a {@link RemoteRegion}; {@code options} are
 * {@link Post} bits.
 *
 * <p><b>Completion.</b> A post only starts its operation: leave the local memory alone until {@link #quiet} returns or
 * its completion is polled. Inline data and messages are copied during the call. Posts complete in order. The plain
 * forms wait while the queue is full; the {@code try} forms return false instead, having posted nothing.
 *
 * <p><b>Order at the target.</b> Every operation takes effect after the puts and sends before it. A put, atomic or send
 * may overtake an earlier get or atomic unless it has {@link Post#FENCE}. The bytes of one put land in any order, but
 * an aligned put or get of 2, 4 or 8 bytes lands whole.
 *
 * <p><b>Errors.</b> A bad argument throws at once and harms nothing. A wrong key, range or right, or a lost peer, fails
 * the queue pair for good, as on a NIC: that operation writes nothing, and quiet and all later posts throw.
 *
 * <p><b>Threads.</b> One thread at a time, unless all pass {@link Post#THREAD_SAFE}. One other thread may be in
 * {@link #receive} meanwhile. Any thread may call {@link #abort} and {@link #close}. Nothing on the data path allocates.
 */
public interface QueuePair extends AutoCloseable {
    /** The most payload bytes in a message. */
    int MESSAGE_LIMIT = 32;

    Capabilities capabilities();

    /** Returns what errors call the other end: {@link QueuePairOptions#peer()}, if the provider keeps it. */
    default String peer() {
        return QueuePairOptions.DEFAULT.peer();
    }

    /** Returns the bytes that the peer passes to {@link #connect}. */
    byte[] endpoint();

    /**
     * Connects to the peer's queue pair, once. It does not wait for the peer to do the same.
     *
     * @throws IllegalArgumentException if the bytes are damaged, or come from another provider or version
     */
    void connect(byte[] peerEndpoint);

    /** Writes registered local memory to the peer. The CPU does not read the source, which may be on a GPU. */
    void put(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int options);

    /** Writes host memory to the peer: inline if it is small enough, and then {@code lkey} is not looked at. */
    void put(MemorySegment source, long offset, int lkey, long remoteAddress, int rkey, long bytes, int options);

    /** Writes up to {@link Capabilities#inlineLimit()} bytes from any segment, registered or not. */
    void putInline(MemorySegment source, long offset, long remoteAddress, int rkey, int bytes, int options);

    /** Writes 8 bytes, in the host's byte order, inline. */
    void putLong(long value, long remoteAddress, int rkey, int options);

    /** Reads the peer's memory into registered local memory. */
    void get(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int options);

    /** Adds to an aligned 64-bit word. */
    void atomicAdd(long remoteAddress, int rkey, long value, int options);

    /** Adds to an aligned 64-bit word, waits, and returns what it held before. */
    long atomicFetchAdd(long remoteAddress, int rkey, long value, int options);

    /** Sets an aligned 64-bit word to {@code value} if it holds {@code expected}. */
    void atomicCompareSet(long remoteAddress, int rkey, long expected, long value, int options);

    /** As {@link #atomicCompareSet}, but waits and returns what the word held before. */
    long atomicCompareSwap(long remoteAddress, int rkey, long expected, long value, int options);

    /** Sends a number and up to {@link #MESSAGE_LIMIT} bytes. The receiver gets them after the data of earlier puts. */
    void send(int immediate, MemorySegment payload, long offset, int bytes, int options);

    default void send(int immediate, int options) {
        send(immediate, MemorySegment.NULL, 0, 0, options);
    }

    boolean tryPut(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int options, long tag);

    boolean tryPutInline(
            MemorySegment source, long offset, long remoteAddress, int rkey, int bytes, int options, long tag);

    boolean tryGet(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int options, long tag);

    boolean tryAtomicAdd(long remoteAddress, int rkey, long value, int options, long tag);

    /** On completion, the old value is in the 8 registered, aligned bytes at {@code localAddress}. */
    boolean tryAtomicFetchAdd(
            long localAddress, int lkey, long remoteAddress, int rkey, long value, int options, long tag);

    boolean tryAtomicCompareSet(long remoteAddress, int rkey, long expected, long value, int options, long tag);

    /** On completion, the old value is in the 8 registered, aligned bytes at {@code localAddress}. */
    boolean tryAtomicCompareSwap(
            long localAddress,
            int lkey,
            long remoteAddress,
            int rkey,
            long expected,
            long value,
            int options,
            long tag);

    boolean trySend(int immediate, MemorySegment payload, long offset, int bytes, int options, long tag);

    /**
     * A short cut for a run of {@link #putLong}s with {@link Post#DEFER_DOORBELL}, for which the caller has counted
     * {@link #freeSlots}. Posts as many of the leading ones as the provider can post faster than one by one, and returns
     * how many: none by default. The caller posts the rest. Not for a queue pair that threads post to at once.
     */
    default int tryPutLongs(long[] values, long[] remoteAddresses, int rkey, int count) {
        return 0;
    }

    /**
     * A short cut for many puts or gets between two regions, or a long one, for a provider that copies in software. Takes
     * as many of the leading pieces as it can move faster than posts, behind all earlier posts, and returns how many: none
     * by default. The caller posts the rest, and at least one more request, whose completion tells of all.
     * Not for a queue pair that threads post to at once.
     */
    default int tryCopyPieces(
            Operation operation, long localAddress, int lkey, long remoteAddress, int rkey, PieceList pieces) {
        return 0;
    }

    /**
     * For a caller that splits a transfer over {@link Capabilities#largestMessage()}: returns the status with which it
     * would fail for starting in its regions and running off the end of one, or null if it is not known to. Without
     * this, the pieces before the end take effect first. Any thread may call it.
     */
    default @Nullable Status overrun(long localAddress, int lkey, long remoteAddress, int rkey, long bytes) {
        return null;
    }

    /** Starts the posts whose doorbell was deferred. */
    void ringDoorbell(int options);

    default void ringDoorbell() {
        ringDoorbell(Post.DEFAULT);
    }

    /** Waits until everything posted before this call has completed at the target. */
    void quiet(int options);

    default void quiet() {
        quiet(Post.DEFAULT);
    }

    /** Tells whether puts read their sources well before they complete, so that {@link #awaitSources} is cheap. */
    default boolean readsSourcesEarly() {
        return false;
    }

    /**
     * Waits until the local memory of all earlier puts may be changed, which by default is a {@link #quiet}. Not for a
     * queue pair that threads post to at once.
     */
    default void awaitSources() {
        quiet();
    }

    /** Returns a mark that stands for everything posted so far. Later marks are not smaller. */
    long mark(int options);

    /**
     * The form of {@link #quiet} that does not wait: starts what is deferred, and tells whether all posts up to
     * {@code mark} have completed.
     *
     * @throws GdaException if one of them failed
     */
    boolean hasCompleted(long mark, int options);

    /** Returns how many posts of up to {@link Capabilities#largestMessage()} bytes are sure to find room. */
    int freeSlots(int options);

    /**
     * Hands over up to {@code limit} completions of tagged posts that asked for one, in order, and returns how many.
     * Each such post is handed over exactly once, after a failure or a close too. When none is left, polling a failed
     * or closed queue pair throws, so that no error goes unseen.
     */
    int poll(int limit, int options, CompletionHandler handler);

    default int poll(int limit, CompletionHandler handler) {
        return poll(limit, Post.DEFAULT, handler);
    }

    /** Hands over up to {@code limit} messages that have arrived, in order, and returns how many. Does not wait. */
    int receive(int limit, MessageHandler handler);

    QueuePairCounters counters();

    /** Fails the queue pair with {@code cause}, which ends its waits: for a caller who knows that the peer is gone. */
    void abort(GdaException cause);

    /** Closes the queue pair without waiting. Posts that have not completed may or may not have taken effect. */
    @Override
    void close();
}
