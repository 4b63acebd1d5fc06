package dev.gda.server;

import dev.gda.api.PieceList;
import org.jspecify.annotations.Nullable;

/**
 * The pieces of one get or put, between one local and one remote buffer. They land in any order, so their destinations
 * should not overlap. Neighbours are merged here, once; the arrays are copied. Immutable, so it can be used again.
 */
public final class Transfer {
    public static final int MOST_PIECES = 1 << 22;
    public static final int LONGEST_NOTIFICATION = 64 << 10;

    final PieceList pieces;
    final byte @Nullable [] notification;

    private Transfer(PieceList pieces, byte @Nullable [] notification) {
        this.pieces = pieces;
        this.notification = notification;
    }

    /** One piece. */
    public static Transfer of(long destOffset, long sourceOffset, long bytes) {
        return new Transfer(PieceList.of(destOffset, sourceOffset, bytes), null);
    }

    /** Piece {@code i} is {@code lengths[i]} bytes, from {@code sourceOffsets[i]} to {@code destOffsets[i]}. */
    public static Transfer of(long[] destOffsets, long[] sourceOffsets, long[] lengths) {
        checkLengths(destOffsets.length, sourceOffsets.length, lengths.length);
        long[] triples = new long[3 * lengths.length];
        for (int i = 0, at = 0; i < lengths.length; i++) {
            triples[at++] = destOffsets[i];
            triples[at++] = sourceOffsets[i];
            triples[at++] = lengths[i];
        }
        return new Transfer(PieceList.of(triples), null);
    }

    /** Takes both buffers as arrays of pages. Piece {@code i} is page {@code sourcePages[i]}, to {@code destPages[i]}. */
    public static Transfer pages(int pageBytes, int[] destPages, int[] sourcePages) {
        checkLengths(destPages.length, sourcePages.length, sourcePages.length);
        return new Transfer(PieceList.ofPages(pageBytes, destPages, sourcePages), null);
    }

    /**
     * Returns the same transfer with a message, which the peer gets from {@link Connection#receive()} once all the data has
     * been written or read. It is not sent if the transfer fails.
     */
    public Transfer notifying(byte[] message) {
        if (message.length > LONGEST_NOTIFICATION) {
            throw new IllegalArgumentException("A notification takes at most " + LONGEST_NOTIFICATION + " bytes, not "
                    + message.length + ". Put the rest with the data.");
        }
        return new Transfer(pieces, message.clone());
    }

    /** Returns the length of all pieces together. */
    public long bytes() {
        return pieces.bytes();
    }

    @Override
    public String toString() {
        return bytes() + " bytes in " + pieces.count() + " merged pieces";
    }

    private static void checkLengths(int dests, int sources, int lengths) {
        if (dests != sources || sources != lengths) {
            throw new IllegalArgumentException("The arrays of a transfer must be equally long, but one has " + sources
                    + " elements and another " + (dests != sources ? dests : lengths));
        }
        if (dests > MOST_PIECES) {
            throw new IllegalArgumentException(
                    "A transfer takes at most " + MOST_PIECES + " pieces, not " + dests + ". Split it into several.");
        }
    }
}
