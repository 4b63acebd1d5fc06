package dev.gda.proxy.staging;

import dev.gda.api.Access;

/**
 * What the two ends of a staged connection send each other. An immediate is a kind, plus for an order its place in the
 * stage, which is a multiple of {@link #ALIGNMENT}.
 */
final class Orders {
    static final int ALIGNMENT = 64;

    /** Copy from the stage to the GPU. */
    static final int WRITE = 1;

    // These leave their result in the stage.
    static final int READ = 2;
    static final int ADD = 3;
    static final int COMPARE_SWAP = 4;

    /** The next message is the user's. */
    static final int MESSAGE = 5;

    static final int REPLY = 6;

    static final int BYTES = 32;

    // An order.
    static final long ADDRESS = 0;
    static final long TOKEN = 8;
    static final long LENGTH = 12;
    static final long OPERAND = 16;
    static final long EXPECTED = 24;

    // A reply: how many orders have been carried out; how many of the user's messages consumed; why the next was
    // refused.
    static final long DONE = 0;
    static final long CONSUMED = 8;
    static final long REFUSAL = 16;

    static final int NOT_REFUSED = 0;
    static final int OUTSIDE_REGIONS = 1;
    static final int COPY_FAILED = 2;

    private Orders() {}

    static Access rightFor(int kind) {
        return kind == WRITE ? Access.WRITE : kind == READ ? Access.READ : Access.ATOMIC;
    }
}
