package dev.gda.ring;

/** Software's position in a ring of any depth that it passes one entry at a time. For one thread at a time. */
public final class Cursor {
    private final int depth;
    private final int stride;
    private long count;
    private int slot;
    private int lap;

    /** Starts at {@link Ring#start()}. */
    public Cursor(Ring ring) {
        depth = ring.depth();
        stride = ring.stride();
        count = ring.start();
        slot = (int) (count % depth);
        lap = (int) (count / depth) & 1;
    }

    /** Returns how many entries have been passed, not wrapped. */
    public long count() {
        return count;
    }

    /** Returns the index of the present entry. */
    public int slot() {
        return slot;
    }

    /** Returns where the present entry starts in the ring. */
    public long offset() {
        return (long) slot * stride;
    }

    /** Returns 0 on the first lap, 1 on the second, and so on by turns. */
    public int lap() {
        return lap;
    }

    /** Passes the present entry. */
    public void advance() {
        count++;
        if (++slot == depth) {
            slot = 0;
            lap ^= 1;
        }
    }
}
