package dev.gda.ep.kernel;

/** What the kernel can do. */
enum Step {
    BEGIN,
    ROUTE,
    CLEAR,
    MARK,
    COUNT,
    INDEX,
    KEEP,
    QUANTIZE,
    STAGE,
    ANNOUNCE,
    AWAIT_ANNOUNCED,
    RELAY,
    PLACE,
    ZERO_GAPS,
    PACK,
    STORE,
    SPREAD,
    LABEL,
    POST_ROWS,
    AWAIT_ROWS,
    STAGE_RESULTS,
    GATHER,
    SUM,
    POST_RETURNS,
    AWAIT_RETURNS,
    FLUSH,
    FINISH,
    AWAIT_FINISHED,
    REFUSE;

    /** The most steps of one launch. */
    static final int MOST = 12;

    /** Beside the tier of a step that posts: it also announces the call to the gateways. */
    static final int ANNOUNCING = 4;

    /** What {@link #ROUTE} has room for. */
    static final int CHOICES_PER_THREAD = 4;

    static final int SHARED_MARK_WORDS = 6 << 10;
}
