package dev.gda.api;

import org.jspecify.annotations.Nullable;

/** A failure other than a bad argument. The message names the cause and, where there is one, the cure. */
public class GdaException extends RuntimeException {
    private static final long serialVersionUID = 1;

    public GdaException(String message) {
        super(message);
    }

    public GdaException(String message, @Nullable Throwable cause) {
        super(message, cause);
    }
}
