package dev.gda.job.check;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;

/**
 * An operation, or a piece of a long put, as its origin describes it to its target.
 *
 * @param kind how it uses the bytes
 * @param flags of this class's
 * @param memory the target's number for the memory
 * @param offset where in that memory
 * @param bytes how many
 * @param code which atomic it is, for {@link LibraryRules.Arithmetic}
 * @param operand an atomic's operand
 * @param expected what a compare-swap expects
 */
record AccessMessage(
        AccessKind kind, int flags, int memory, long offset, long bytes, int code, long operand, long expected) {
    /** It lands after the writes of its context's earlier epochs. A fence, or a strong signal, starts an epoch. */
    static final int ORDERED = 1;

    /** It does not start before its context's doorbell for this target rings. */
    static final int DEFERRED = 2;

    /** Its origin may ask whether it has landed, to tell whether the source was free. */
    static final int LENT = 4;

    /** It is a further piece of the put before it. */
    static final int CONTINUES = 8;

    /** It is a signal whose payload is the put before it. */
    static final int VOUCHES = 16;

    /** It is complete when its call returns. */
    static final int BLOCKING = 32;

    /** It is the local side of an operation. */
    static final int LOCAL = 64;

    private static final AccessKind[] KINDS = AccessKind.values();

    /** For a put or a get. */
    AccessMessage(AccessKind kind, int flags, int memory, long offset, long bytes) {
        this(kind, flags, memory, offset, bytes, 0, 0, 0);
    }

    boolean is(int flag) {
        return (flags & flag) != 0;
    }

    @SuppressWarnings("EnumOrdinal") // both ends run the same release
    void writeTo(WireWriter out) {
        out.putByte(kind.ordinal())
                .putByte(flags)
                .putInt(memory)
                .putLong(offset)
                .putLong(bytes);
        if (kind.isOnWord()) {
            out.putInt(code).putLong(operand).putLong(expected);
        }
    }

    static AccessMessage read(WireReader in) {
        AccessKind kind = KINDS[in.getByte()];
        return kind.isOnWord()
                ? new AccessMessage(
                        kind,
                        in.getByte(),
                        in.getInt(),
                        in.getLong(),
                        in.getLong(),
                        in.getInt(),
                        in.getLong(),
                        in.getLong())
                : new AccessMessage(kind, in.getByte(), in.getInt(), in.getLong(), in.getLong());
    }
}
