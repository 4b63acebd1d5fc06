package dev.gda.proxy.staging;

import dev.gda.api.Operation;
import dev.gda.api.QueuePair;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One slot of a staged queue pair. The poster fills in the first fields, and the staging thread the rest. */
final class StagedRequest {
    final MemorySegment inline = MemorySegment.ofArray(new long[QueuePair.MESSAGE_LIMIT / Long.BYTES]);

    /** Null for a marker. */
    @Nullable
    Operation operation;

    long local;
    int lkey;
    long remote;

    /** A send's immediate. */
    int rkey;

    long bytes;
    long operand;
    long expected;
    boolean fenced;

    /** False for inline data, and for an atomic whose result nobody reads. */
    boolean usesLocal;

    /** The local memory, if that is staged. */
    @Nullable
    StagedMemory localGpu;

    /** Whether its result waits in the peer's stage. */
    boolean collects;

    int place;

    // It is complete once the peer has answered so many orders and the link has reached this mark, and then frees the
    // stage up to the last.
    long orders;
    long mark;
    long stageEnd;

    boolean fetches() {
        return operation == Operation.GET || isAtomic();
    }

    boolean isAtomic() {
        return operation == Operation.ATOMIC_ADD || operation == Operation.ATOMIC_COMPARE_SWAP;
    }

    int orderKind() {
        return switch (Objects.requireNonNull(operation)) {
            case PUT -> Orders.WRITE;
            case GET -> Orders.READ;
            case ATOMIC_ADD -> Orders.ADD;
            case ATOMIC_COMPARE_SWAP -> Orders.COMPARE_SWAP;
            default -> Orders.MESSAGE;
        };
    }
}
