package dev.gda.api;

/** A wait outlasted its time limit. */
public final class GdaTimeoutException extends GdaException {
    private static final long serialVersionUID = 1;

    public GdaTimeoutException(String message) {
        super(message);
    }
}
