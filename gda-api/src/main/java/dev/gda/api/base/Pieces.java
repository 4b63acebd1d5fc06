package dev.gda.api.base;

import dev.gda.api.Operation;
import dev.gda.api.QueuePair;

/**
 * Splits a put or a get into requests of at most {@link dev.gda.api.Capabilities#largestMessage()} bytes, for a caller
 * that cannot wait for room and so keeps count of the bytes it has posted. For the threads that may post on the queue
 * pair.
 */
public final class Pieces {
    /** What {@link #tryNext} returns when the queue is full. */
    public static final long NO_ROOM = -1;

    private Pieces() {}

    /**
     * Posts the piece of a transfer that is due after {@code done} of its {@code bytes}, with these options and this tag.
     * A transfer of no bytes is one piece.
     *
     * @param operation {@link Operation#PUT} or {@link Operation#GET}
     * @return the bytes done now, which equal {@code bytes} after the last piece, or {@link #NO_ROOM}
     */
    public static long tryNext(
            QueuePair queuePair,
            Operation operation,
            long localAddress,
            int lkey,
            long remoteAddress,
            int rkey,
            long bytes,
            long done,
            int options,
            long tag) {
        long piece = length(queuePair, bytes, done);
        long at = offset(queuePair, localAddress, lkey, remoteAddress, rkey, bytes, done);
        boolean posted = operation == Operation.PUT
                ? queuePair.tryPut(localAddress + at, lkey, remoteAddress + at, rkey, piece, options, tag)
                : queuePair.tryGet(localAddress + at, lkey, remoteAddress + at, rkey, piece, options, tag);
        return posted ? done + piece : NO_ROOM;
    }

    static long length(QueuePair queuePair, long bytes, long done) {
        return Math.min(bytes - done, queuePair.capabilities().largestMessage());
    }

    /** A transfer that overruns its region goes backwards, so that it fails at its first request and writes nothing. */
    static long offset(QueuePair queuePair, long local, int lkey, long remote, int rkey, long bytes, long done) {
        long piece = length(queuePair, bytes, done);
        boolean backwards = piece < bytes && queuePair.overrun(local, lkey, remote, rkey, bytes) != null;
        return backwards ? bytes - done - piece : done;
    }
}
