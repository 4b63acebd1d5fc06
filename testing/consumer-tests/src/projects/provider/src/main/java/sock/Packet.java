package sock;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** A request, which its answer overwrites: a header of 64-bit fields, then data. */
final class Packet {
    static final String PROVIDER = "sock";

    /** The operation's ordinal. In an answer: {@link #DONE}, {@link #NO_ROOM} or {@link #REFUSED}. */
    static final int KIND = 0;

    static final int ADDRESS = 1;
    static final int KEY = 2;

    /** What is left of the whole transfer, so that one which overruns its region fails before it writes. */
    static final int REMAINING = 3;

    static final int BYTES = 4;

    /** An operand, or a message's number. In an answer: the old value. */
    static final int VALUE = 5;

    static final int EXPECTED = 6;
    static final long HEADER = 7 * Long.BYTES;
    static final long MOST_BYTES = HEADER + 65536;

    static final int DONE = -1;
    static final int NO_ROOM = -2;
    static final int REFUSED = -3;

    final MemorySegment memory = Arena.ofAuto().allocate(MOST_BYTES, Long.BYTES);

    long get(int field) {
        return memory.getAtIndex(JAVA_LONG, field);
    }

    Packet set(int field, long value) {
        memory.setAtIndex(JAVA_LONG, field, value);
        return this;
    }
}
