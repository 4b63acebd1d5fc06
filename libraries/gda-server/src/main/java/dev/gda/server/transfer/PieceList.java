package dev.gda.server.transfer;

import dev.gda.server.poll.PieceCursor;
import java.util.Arrays;

/** Merged pieces, and of those that the user gave, the two that reach furthest: only they need a range check. Immutable. */
public final class PieceList {
    private record Reach(int piece, long offset, long bytes) {
        long end() {
            return offset + bytes;
        }

        void requireWithin(long size, String side) {
            if (end() > size) {
                throw new IndexOutOfBoundsException("Piece " + piece + ", " + bytes + " bytes at offset " + offset
                        + ", is outside the " + size + " bytes of the " + side + ". Nothing was sent.");
            }
        }
    }

    private final long[] triples;
    private final int count;
    private final long bytes;
    private final Reach dest;
    private final Reach source;

    private PieceList(long[] triples, int count, long bytes, Reach dest, Reach source) {
        this.triples = triples;
        this.count = count;
        this.bytes = bytes;
        this.dest = dest;
        this.source = source;
    }

    public static PieceList of(long destOffset, long sourceOffset, long bytes) {
        return of(new long[] {destOffset, sourceOffset, bytes});
    }

    /** Takes over the user's pieces, as a {@link PieceCursor} has them, and merges them in place. */
    public static PieceList of(long[] triples) {
        int destAt = 0;
        long destEnd = 0;
        long destBytes = 0;
        int sourceAt = 0;
        long sourceEnd = 0;
        long sourceBytes = 0;
        long total = 0;
        int used = 0;
        // Where a piece would continue the one before.
        long nextDest = -1;
        long nextSource = -1;
        for (int at = 0; at < triples.length; at += PieceCursor.WORDS) {
            long to = triples[at];
            long from = triples[at + 1];
            long bytes = triples[at + 2];
            total += bytes;
            if ((to | from | bytes | (to + bytes) | (from + bytes) | total) < 0) {
                throw outside(at / PieceCursor.WORDS, to, from, bytes);
            }
            if (to + bytes > destEnd) {
                destEnd = to + bytes;
                destAt = at;
                destBytes = bytes;
            }
            if (from + bytes > sourceEnd) {
                sourceEnd = from + bytes;
                sourceAt = at;
                sourceBytes = bytes;
            }
            if (to == nextDest && from == nextSource) {
                triples[used - 1] += bytes;
            } else if (bytes == 0) {
                continue;
            } else {
                triples[used++] = to;
                triples[used++] = from;
                triples[used++] = bytes;
            }
            nextDest = to + bytes;
            nextSource = from + bytes;
        }
        return new PieceList(
                cutAfter(triples, used),
                used / PieceCursor.WORDS,
                total,
                new Reach(destAt / PieceCursor.WORDS, destEnd - destBytes, destBytes),
                new Reach(sourceAt / PieceCursor.WORDS, sourceEnd - sourceBytes, sourceBytes));
    }

    /** As {@link #of(long[])} in one pass, since a cache makes such a list for each request. The arrays are equally long. */
    public static PieceList ofPages(long pageBytes, int[] destPages, int[] sourcePages) {
        long[] triples = new long[PieceCursor.WORDS * destPages.length];
        int destAt = 0;
        long lastDest = -1;
        int sourceAt = 0;
        long lastSource = -1;
        int used = 0;
        long nextDest = -1;
        long nextSource = -1;
        for (int i = 0; i < destPages.length; i++) {
            long to = destPages[i] * pageBytes;
            long from = sourcePages[i] * pageBytes;
            if ((to | from) < 0) {
                throw outside(i, to, from, pageBytes);
            }
            if (to > lastDest) {
                lastDest = to;
                destAt = i;
            }
            if (from > lastSource) {
                lastSource = from;
                sourceAt = i;
            }
            if (to == nextDest && from == nextSource) {
                triples[used - 1] += pageBytes;
            } else {
                triples[used++] = to;
                triples[used++] = from;
                triples[used++] = pageBytes;
            }
            nextDest = to + pageBytes;
            nextSource = from + pageBytes;
        }
        return used == 0
                ? of(triples)
                : new PieceList(
                        cutAfter(triples, used),
                        used / PieceCursor.WORDS,
                        destPages.length * pageBytes,
                        new Reach(destAt, lastDest, pageBytes),
                        new Reach(sourceAt, lastSource, pageBytes));
    }

    /** A few empty pieces at the end cost less than a copy. */
    private static long[] cutAfter(long[] triples, int used) {
        long[] merged = used >= triples.length - triples.length / 4 ? triples : Arrays.copyOf(triples, used);
        Arrays.fill(merged, used, merged.length, 0);
        return merged;
    }

    private static IndexOutOfBoundsException outside(int piece, long to, long from, long bytes) {
        return new IndexOutOfBoundsException("Piece " + piece + ", " + bytes + " bytes from offset " + from
                + " to offset " + to + ", is outside any buffer. Nothing was sent.");
    }

    public long bytes() {
        return bytes;
    }

    public int count() {
        return count;
    }

    public void requireWithin(long destSize, long sourceSize) {
        dest.requireWithin(destSize, "destination");
        source.requireWithin(sourceSize, "source");
    }

    PieceCursor cursor() {
        return new PieceCursor(triples, bytes);
    }

    /** Tells whether a put of this list may write what the other list reads or writes at the peer. */
    boolean mayWrite(PieceList other, boolean otherIsPut) {
        if (count != 1 || other.count != 1) {
            return true;
        }
        long there = other.triples[otherIsPut ? 0 : 1];
        return triples[0] < there + other.bytes && there < triples[0] + bytes;
    }
}
