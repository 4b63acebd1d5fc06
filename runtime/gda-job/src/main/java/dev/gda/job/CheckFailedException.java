package dev.gda.job;

import dev.gda.api.GdaException;

/**
 * The checking mode has found a mistake, and has failed the job. The message names the operations, the program's lines
 * and the cure. The call that throws may be a later one than those.
 */
public final class CheckFailedException extends GdaException {
    private static final long serialVersionUID = 1;

    public CheckFailedException(String report) {
        super(report);
    }
}
