package dev.gda.ring;

import java.lang.foreign.MemorySegment;

/** Walks a completion queue. A family adds accessors for the CQE that {@link #ready} last found. One thread at a time. */
public abstract class CqeReader {
    protected final MemorySegment entries;
    protected final Cursor cursor;
    private final boolean collapsed;

    protected CqeReader(Ring ring) {
        entries = ring.entries();
        cursor = new Cursor(ring);
        collapsed = ring.depth() == 1;
    }

    /** Tells whether the NIC has written the next CQE on this lap. */
    public abstract boolean ready();

    /** Lets the NIC overwrite the CQEs passed. */
    public abstract void acknowledge();

    /** Passes the present CQE. */
    public final void advance() {
        cursor.advance();
    }

    /** Tells whether there is just one CQE, which the NIC keeps overwriting and which is never acknowledged. */
    public final boolean isCollapsed() {
        return collapsed;
    }
}
