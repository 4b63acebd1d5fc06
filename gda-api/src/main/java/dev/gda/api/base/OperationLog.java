package dev.gda.api.base;

import dev.gda.api.Operation;

/** What each outstanding request asked for, to name in its failure. A put need not be noted, which spares it a store. */
final class OperationLog {
    private static final Operation[] OPERATIONS = Operation.values();

    /** Each is a request's number, and its operation in the low byte. */
    private final long[] entries;

    /** Takes a power of two. */
    OperationLog(int slots) {
        entries = new long[slots];
    }

    @SuppressWarnings("EnumOrdinal")
    void note(long request, Operation operation) {
        entries[(int) request & (entries.length - 1)] = request << Byte.SIZE | operation.ordinal();
    }

    Operation of(long request) {
        long entry = entries[(int) request & (entries.length - 1)];
        return entry >>> Byte.SIZE == request ? OPERATIONS[(byte) entry] : Operation.PUT;
    }
}
