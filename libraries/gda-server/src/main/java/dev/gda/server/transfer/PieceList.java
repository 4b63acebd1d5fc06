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
        return new Builder(1).add(destOffset, sourceOffset, bytes).build();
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
        boolean single = count() == 1 && other.count() == 1;
        Reach there = otherIsPut ? other.dest : other.source;
        return !single || (dest.end() - bytes < there.end() && there.end() - other.bytes < dest.end());
    }

    /** For one thread. */
    public static final class Builder {
        private final long[] triples;
        private int used;
        private int added;
        private long total;
        private int destPiece;
        private long destEnd;
        private long destBytes;
        private int sourcePiece;
        private long sourceEnd;
        private long sourceBytes;

        public Builder(int pieces) {
            triples = new long[pieces * PieceCursor.WORDS];
        }

        public Builder add(long dest, long source, long bytes) {
            total += bytes;
            if ((dest | source | bytes | (dest + bytes) | (source + bytes) | total) < 0) {
                throw new IndexOutOfBoundsException("Piece " + added + ", " + bytes + " bytes from offset " + source
                        + " to offset " + dest + ", is outside any buffer. Nothing was sent.");
            }
            if (dest + bytes > destEnd) {
                destPiece = added;
                destEnd = dest + bytes;
                destBytes = bytes;
            }
            if (source + bytes > sourceEnd) {
                sourcePiece = added;
                sourceEnd = source + bytes;
                sourceBytes = bytes;
            }
            added++;
            long last = used == 0 ? 0 : triples[used - 1];
            if (used > 0 && triples[used - 3] + last == dest && triples[used - 2] + last == source) {
                triples[used - 1] += bytes;
            } else if (bytes > 0) {
                triples[used++] = dest;
                triples[used++] = source;
                triples[used++] = bytes;
            }
            return this;
        }

        public PieceList build() {
            return new PieceList(
                    // A few empty pieces at the end cost less than a copy.
                    used >= triples.length - triples.length / 4 ? triples : Arrays.copyOf(triples, used),
                    used / PieceCursor.WORDS,
                    total,
                    new Reach(destPiece, destEnd - destBytes, destBytes),
                    new Reach(sourcePiece, sourceEnd - sourceBytes, sourceBytes));
        }
    }
}
