package dev.gda.bnxt;

import dev.gda.ring.Barriers;
import dev.gda.ring.Cursor;
import dev.gda.ring.Ring;
import java.lang.foreign.MemorySegment;

/** The doorbell of one queue. All kinds have the same form: kind, queue number, epoch and wrapped index. */
final class BnxtDoorbell {
    static final int SEND = 0;
    static final int RECEIVE = 1;
    static final int COMPLETIONS_CONSUMED = 4;

    /** Flips whenever the index wraps. */
    static final int EPOCH = 1 << 24;

    private static final long VALID = 1L << 58;
    private static final long NUMBER_MASK = 0xfffff;

    private final MemorySegment register;
    private final long name;

    BnxtDoorbell(Ring ring, int kind) {
        register = ring.doorbell();
        name = nameOf(ring, kind);
    }

    /** Returns the part of a doorbell that never changes. */
    static long nameOf(Ring ring, int kind) {
        return (long) kind << 60 | VALID | (ring.id() & NUMBER_MASK) << 32;
    }

    /**
     * The kernel maps doorbell pages uncached (BNXT_RE_MMAP_UC_DB), and on x86-64 a store to such memory neither passes earlier
     * stores nor lingers. Only the page for pushed WQEs, which is not used here, is write-combining.
     */
    void ring(Cursor cursor) {
        Barriers.toDevice();
        Barriers.storeDoorbell(register, 0, name | (cursor.lap() * EPOCH + cursor.slot()));
    }
}
