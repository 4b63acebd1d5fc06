package dev.gda.api;

import org.jspecify.annotations.Nullable;

/** A peer died, fell silent, gave up, or left while it was still needed. */
public sealed class PeerFailedException extends GdaException {
    /** The {@link #rank()} of a peer that is not part of a job. */
    public static final int NO_RANK = -1;

    private static final long serialVersionUID = 1;

    private final int rank;

    public PeerFailedException(int rank, String message) {
        this(rank, message, null);
    }

    public PeerFailedException(int rank, String message, @Nullable Throwable cause) {
        super(message, cause);
        this.rank = rank;
    }

    /** Returns the peer's rank in its job, or {@link #NO_RANK}. */
    public int rank() {
        return rank;
    }

    /** The peer of a node closed the connection in order: it did not die. */
    public static final class Closed extends PeerFailedException {
        private static final long serialVersionUID = 1;

        public Closed(String message) {
            super(NO_RANK, message);
        }
    }
}
