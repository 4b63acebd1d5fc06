package dev.gda.ep.kernel;

/** What the kernel can do. */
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
}
