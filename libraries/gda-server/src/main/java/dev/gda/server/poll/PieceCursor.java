package dev.gda.server.poll;

import dev.gda.api.PieceList;
import org.jspecify.annotations.Nullable;

/** A place in a list of pieces, and how many bytes remain from there. One thread at a time. */
public final class PieceCursor {
    /** A provider may have a faster way for one piece of this length, too. */
    private static final long LONG_PIECE = 512 << 10;

    private final PieceList list;
    private int at;
    private long into;
    private long left;

    public PieceCursor(PieceList list) {
        this.list = list;
        this.left = list.bytes();
    }

    public long left() {
        return left;
    }

    public long dest() {
        return left == 0 ? 0 : list.dest(at) + into;
    }

    public long source() {
        return left == 0 ? 0 : list.source(at) + into;
    }

    /** Returns what remains of the present piece. */
    public long length() {
        return left == 0 ? 0 : Math.min(left, list.length(at) - into);
    }

    public void advance(long bytes) {
        left -= bytes;
        into += bytes;
        while (left > 0 && into >= list.length(at)) {
            into -= list.length(at++);
        }
    }

    /** Returns a cursor over the next {@code most} bytes at most, and passes them. */
    public PieceCursor take(long most) {
        PieceCursor part = new PieceCursor(list);
        part.left = Math.min(most, left);
        part.at = at;
        part.into = into;
        advance(part.left);
        return part;
    }

    /** Returns the list if all of it remains and it has several pieces, or a long one. */
    @Nullable
    PieceList wholeList() {
        return left == list.bytes() && (list.count() > 1 || left >= LONG_PIECE) ? list : null;
    }

    /** Passes the leading pieces of the {@link #wholeList}. */
    void skipPieces(int count) {
        if (count == list.count()) {
            advance(left);
        }
        for (int i = 0; i < count && left > 0; i++) {
            advance(length());
        }
    }
}
