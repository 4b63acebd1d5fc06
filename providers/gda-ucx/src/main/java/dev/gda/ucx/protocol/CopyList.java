package dev.gda.ucx.protocol;

/**
 * The copies between one packet and scattered pieces of regions, put off until all have been checked. Back to back, their
 * cache misses overlap; with a record's checks between them, the processor waits for each in turn.
 */
final class CopyList {
    private static final int WORDS = 3;
    private static final int FROM = 0;
    private static final int TO = 1;
    private static final int BYTES = 2;
    private static final int BATCH = 32;

    private final long[] copies = new long[AmPacket.MAX_HEADER_BYTES / AmPacket.RECORD_BYTES * WORDS];
    private final int scattered;
    private int end;

    /** Keeps the JIT from dropping the loads ahead. */
    @SuppressWarnings("UnusedVariable")
    private int sum;

    private CopyList(int scattered) {
        this.scattered = scattered;
    }

    static CopyList gathering() {
        return new CopyList(FROM);
    }

    static CopyList scattering() {
        return new CopyList(TO);
    }

    /** At most one for each record of a packet, and none of no bytes. */
    void add(long from, long to, long bytes) {
        copies[end + FROM] = from;
        copies[end + TO] = to;
        copies[end + BYTES] = bytes;
        end += WORDS;
    }

    void clear() {
        end = 0;
    }

    /** Makes the copies, in order. The engine's lock has been held since they were added. */
    void run() {
        if (end > 0) {
            int count = end;
            end = 0;
            for (int first = 0; first < count; first += BATCH * WORDS) {
                run(first, Math.min(count, first + BATCH * WORDS));
            }
        }
    }

    private void run(int first, int last) {
        // Java has no prefetch, but a load from each piece has the pages looked up side by side.
        int loaded = 0;
        for (int at = first; at < last; at += WORDS) {
            loaded += RawMemory.getByte(copies[at + scattered]);
        }
        sum += loaded;
        for (int at = first; at < last; at += WORDS) {
            RawMemory.copy(copies[at + FROM], copies[at + TO], copies[at + BYTES]);
        }
    }
}
