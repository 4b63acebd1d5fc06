package dev.gda.server.poll;

import org.jspecify.annotations.Nullable;

/**
 * A place in a list of pieces, and how many bytes remain from there. A piece is three numbers: its offset in the
 * destination, its offset in the source, and its length. One thread at a time.
 */
public final class PieceCursor {
    public static final int WORDS = 3;

    /** A provider may have a faster way for one piece of this length, too. */
    private static final long LONG_PIECE = 512 << 10;

    private final long[] triples;
    private int at;
    private long into;
    private long left;
    private boolean whole = true;

    /** {@code bytes} is the sum of the lengths, and those that are zero come last. */
    public PieceCursor(long[] triples, long bytes) {
        this.triples = triples;
        this.left = bytes;
    }

    public long left() {
        return left;
    }

    public long dest() {
        return left == 0 ? 0 : triples[at] + into;
    }

    public long source() {
        return left == 0 ? 0 : triples[at + 1] + into;
    }

    /** Returns what remains of the present piece. */
    public long length() {
        return left == 0 ? 0 : Math.min(left, triples[at + 2] - into);
    }

    public void advance(long bytes) {
        whole = false;
        left -= bytes;
        into += bytes;
        while (left > 0 && into >= triples[at + 2]) {
            into -= triples[at + 2];
            at += WORDS;
        }
    }

    /** Returns a cursor over the next {@code most} bytes at most, and passes them. */
    public PieceCursor take(long most) {
        PieceCursor part = new PieceCursor(triples, Math.min(most, left));
        part.at = at;
        part.into = into;
        part.whole = whole && most >= left;
        if (part.left == left) {
            whole = false;
            left = 0; // without a walk through all pieces
        } else {
            advance(part.left);
        }
        return part;
    }

    /** Returns the list if all of it remains and it has several pieces, or a long one. */
    long @Nullable [] wholeList() {
        return whole && (triples.length > WORDS || left >= LONG_PIECE) ? triples : null;
    }

    /** Passes the leading pieces of the {@link #wholeList}. */
    void skipPieces(int count) {
        whole = false;
        if (count * WORDS == triples.length) {
            left = 0;
        }
        for (int i = 0; i < count && left > 0; i++) {
            advance(length());
        }
    }
}
