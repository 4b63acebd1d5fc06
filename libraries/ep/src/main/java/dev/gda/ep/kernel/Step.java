package dev.gda.ep.kernel;

/** What the kernel can do. The order is that of {@code Step} in kernel.cu, which counts from 1. */
enum Step {
    BEGIN,
    MARK,
    COUNT,
    INDEX,
    STAGE,
    RELAY,
    ANNOUNCE,
    AWAIT_ANNOUNCED,
    CHECK_ANNOUNCED,
    PLACE,
    SIGNAL_RELAYED,
    AWAIT_RELAYED,
    PUT_ROWS,
    STORE_ROWS,
    FORWARD,
    FETCH,
    FLUSH,
    DESCRIBE,
    STAGE_RESULTS,
    RETURN_RESULTS,
    SUM,
    FINISH,
    AWAIT_FINISHED,
    REFUSE;

    static final int BITS = 5;

    @SuppressWarnings("EnumOrdinal")
    long code() {
        return ordinal() + 1L;
    }
}
