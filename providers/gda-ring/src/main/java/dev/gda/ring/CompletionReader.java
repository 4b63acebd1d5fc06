package dev.gda.ring;

import java.lang.foreign.MemorySegment;

/** Walks a completion ring. A family adds accessors for the entry that {@link #ready} last found. */
public abstract class CompletionReader {
    protected final MemorySegment entries;
    protected final Cursor cursor;
    private final boolean collapsed;

    protected CompletionReader(Ring ring) {
        entries = ring.entries();
        cursor = new Cursor(ring);
        collapsed = ring.depth() == 1;
    }

    /** Tells whether the NIC has written the next entry on this lap. */
    public abstract boolean ready();

    /** Lets the NIC overwrite the entries passed. */
    public abstract void acknowledge();

    public final void advance() {
        cursor.advance();
    }

    /** Tells whether there is just one entry, which the NIC keeps overwriting and which is never acknowledged. */
    public final boolean isCollapsed() {
        return collapsed;
    }
}
