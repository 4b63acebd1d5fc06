package dev.gda.shm;

import org.jspecify.annotations.Nullable;

/** A request that waits for the {@link Courier}. Its slot is reused. */
final class Errand {
    // What the courier sends to a helper: these words, then a put's data. The helper answers with one of the two
    // verdicts and a value; for a get, also with the data and a second such answer.
    static final long KIND = 0;
    static final long KEY = 8;
    static final long SECRET_HIGH = 16;
    static final long SECRET_LOW = 24;
    static final long ADDRESS = 32;
    static final long BYTES = 40;
    static final long EXPECTED = 48;
    static final long VALUE = 56;
    static final long REQUEST_BYTES = 64;

    static final long VERDICT = 0;
    static final long RESULT = 8;
    static final long ANSWER_BYTES = 16;
    static final long DONE = 1;
    static final long DENIED = 2;

    Kind kind = Kind.SEND;
    long request;

    @Nullable
    LocalRegion local;

    long localAddress;

    @Nullable
    PeerRegion remote;

    long remoteAddress;
    long bytes;
    long expected;
    long value;

    @Nullable
    Refusal refusal;

    enum Kind {
        PUT(1, Extent.WRITE),
        PUT_WORD(2, Extent.WRITE),
        GET(3, Extent.READ),
        ADD(4, Extent.ATOMIC),
        COMPARE_SWAP(5, Extent.ATOMIC),
        // These two never reach a helper.
        SEND(0, 0),
        REFUSE(0, 0);

        private static final Kind[] ALL = values();

        final int code;
        final int right;

        Kind(int code, int right) {
            this.code = code;
            this.right = right;
        }

        static Kind of(long code) {
            for (Kind kind : ALL) {
                if (kind.code == code && code != 0) {
                    return kind;
                }
            }
            return REFUSE;
        }
    }
}
