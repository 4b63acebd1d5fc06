package dev.gda.api;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * The pieces of {@link QueuePair#tryCopyPieces}, each an offset in the destination, one in the source, and a length. None is
 * empty, and neighbours are merged. It knows how far they reach, so a range check need not look at each. Immutable.
 */
public final class PieceList {
    private static final int WORDS = 3;

    // A run of pages is one word, as in copy.cu: its destination, its source and its length, from the lowest bit up.
    private static final int PAGE_BITS = 26;
    private static final int PAGE_MASK = (1 << PAGE_BITS) - 1;
    private static final int LENGTH_SHIFT = 2 * PAGE_BITS;
    private static final int LONGEST_RUN = (1 << (Long.SIZE - LENGTH_SHIFT)) - 1;

    /** Of the pieces that were given, the one that reaches furthest on one side. */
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

    /**
     * Three words for each piece, or with {@link #pageBytes} one. A cache makes a list for each request, and on a growing
     * heap the page faults of its garbage take longer than a GPU's copy.
     */
    private final long[] words;

    private final long pageBytes;
    private final int count;
    private final long bytes;
    private final long longest;
    private final Reach dest;
    private final Reach source;

    private PieceList(long[] words, long pageBytes, int count, long bytes, long longest, Reach dest, Reach source) {
        this.words = words;
        this.pageBytes = pageBytes;
        this.count = count;
        this.bytes = bytes;
        this.longest = longest;
        this.dest = dest;
        this.source = source;
    }

    /** One piece. */
    public static PieceList of(long destOffset, long sourceOffset, long bytes) {
        return of(new long[] {destOffset, sourceOffset, bytes});
    }

    /** Takes over an array with the three numbers of each piece in turn, and merges them in place. */
    public static PieceList of(long[] triples) {
        int destAt = 0;
        long destEnd = 0;
        long destBytes = 0;
        int sourceAt = 0;
        long sourceEnd = 0;
        long sourceBytes = 0;
        long total = 0;
        long longest = 0;
        int used = 0;
        // Where a piece would continue the one before.
        long nextDest = -1;
        long nextSource = -1;
        for (int at = 0; at < triples.length; at += WORDS) {
            long to = triples[at];
            long from = triples[at + 1];
            long bytes = triples[at + 2];
            total += bytes;
            if ((to | from | bytes | (to + bytes) | (from + bytes) | total) < 0) {
                throw outside(at / WORDS, to, from, bytes);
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
            longest = Math.max(longest, triples[used - 1]);
            nextDest = to + bytes;
            nextSource = from + bytes;
        }
        return new PieceList(
                used < triples.length / 2 ? Arrays.copyOf(triples, used) : triples,
                0,
                used / WORDS,
                total,
                longest,
                new Reach(destAt / WORDS, destEnd - destBytes, destBytes),
                new Reach(sourceAt / WORDS, sourceEnd - sourceBytes, sourceBytes));
    }

    /** Piece {@code i} is page {@code sourcePages[i]}, to {@code destPages[i]}. The arrays are equally long, and are copied. */
    public static PieceList ofPages(int pageBytes, int[] destPages, int[] sourcePages) {
        if (pageBytes <= 0) {
            throw new IllegalArgumentException("A page must have at least one byte, not " + pageBytes);
        } else if (destPages.length == 0) {
            return of(new long[0]);
        }
        long page = pageBytes;
        long[] runs = new long[destPages.length];
        int destAt = 0;
        int lastDest = -1;
        int sourceAt = 0;
        int lastSource = -1;
        int longest = 1;
        int used = 0;
        int nextDest = -1;
        int nextSource = -1;
        for (int i = 0; i < destPages.length; i++) {
            int to = destPages[i];
            int from = sourcePages[i];
            if ((to | from) >>> PAGE_BITS != 0) {
                return inBytes(page, destPages, sourcePages);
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
                runs[used - 1] += 1L << LENGTH_SHIFT;
                longest = Math.max(longest, (int) (runs[used - 1] >>> LENGTH_SHIFT));
                if (longest == LONGEST_RUN) {
                    return inBytes(page, destPages, sourcePages);
                }
            } else {
                runs[used++] = to | (long) from << PAGE_BITS | 1L << LENGTH_SHIFT;
            }
            nextDest = to + 1;
            nextSource = from + 1;
        }
        return new PieceList(
                used < runs.length / 2 ? Arrays.copyOf(runs, used) : runs,
                page,
                used,
                destPages.length * page,
                longest * page,
                new Reach(destAt, lastDest * page, page),
                new Reach(sourceAt, lastSource * page, page));
    }

    /** For pages or runs that one word cannot hold. */
    private static PieceList inBytes(long page, int[] destPages, int[] sourcePages) {
        long[] triples = new long[Math.multiplyExact(WORDS, destPages.length)];
        for (int i = 0, at = 0; i < destPages.length; i++) {
            triples[at++] = destPages[i] * page;
            triples[at++] = sourcePages[i] * page;
            triples[at++] = page;
        }
        return of(triples);
    }

    public int count() {
        return count;
    }

    /** Returns the length of all pieces together. */
    public long bytes() {
        return bytes;
    }

    /** Returns the length of the longest piece. */
    public long longest() {
        return longest;
    }

    /** Returns where a piece goes. Like the next two, it takes a number below {@link #count}. */
    public long dest(int piece) {
        return pageBytes == 0 ? words[WORDS * piece] : (words[piece] & PAGE_MASK) * pageBytes;
    }

    public long source(int piece) {
        return pageBytes == 0 ? words[WORDS * piece + 1] : (words[piece] >>> PAGE_BITS & PAGE_MASK) * pageBytes;
    }

    public long length(int piece) {
        return pageBytes == 0 ? words[WORDS * piece + 2] : (words[piece] >>> LENGTH_SHIFT) * pageBytes;
    }

    /** Returns the size of a page, or 0 if the list is not kept in pages. */
    public long pageBytes() {
        return pageBytes;
    }

    /** For a list of pages: writes one word for each of these pieces, as {@code listCopies} in copy.cu reads it. */
    public void writePages(int first, int pieces, MemorySegment into) {
        MemorySegment.copy(words, first, into, JAVA_LONG, 0, pieces);
    }

    public boolean isWithin(long destSize, long sourceSize) {
        return dest.end() <= destSize && source.end() <= sourceSize;
    }

    /** Throws {@link IndexOutOfBoundsException} with the number that a piece was given under, unless {@link #isWithin}. */
    public void requireWithin(long destSize, long sourceSize) {
        dest.requireWithin(destSize, "destination");
        source.requireWithin(sourceSize, "source");
    }

    private static IndexOutOfBoundsException outside(int piece, long to, long from, long bytes) {
        return new IndexOutOfBoundsException("Piece " + piece + ", " + bytes + " bytes from offset " + from
                + " to offset " + to + ", is outside any buffer. Nothing was sent.");
    }
}
