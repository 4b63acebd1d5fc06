package dev.gda.ep;

import dev.gda.api.GdaException;

/** A dispatch or combine failed because a rank gave bad input or made another call. That rank is alive. */
public final class RoundFailedException extends GdaException {
    private static final long serialVersionUID = 1;

    private final int rank;

    public RoundFailedException(int rank, String message) {
        super(message);
        this.rank = rank;
    }

    /** Returns that rank, numbered as in the group that was opened. */
    public int rank() {
        return rank;
    }
}
