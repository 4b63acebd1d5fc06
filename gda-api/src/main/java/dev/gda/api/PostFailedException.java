package dev.gda.api;

import org.jspecify.annotations.Nullable;

/** A posted operation completed with an error. Its queue pair accepts nothing further. */
public final class PostFailedException extends GdaException {
    private static final long serialVersionUID = 1;

    private final Status status;
    private final Operation operation;
    private final String peer;

    /** Describes a failure; {@code detail} adds what the provider knows, and may be empty. */
    public PostFailedException(Status status, Operation operation, String peer, String detail) {
        super(operation + " to " + peer + " failed with " + status + ": " + status.explanation()
                + (detail.isEmpty() ? "" : " (" + detail + ")"));
        this.status = status;
        this.operation = operation;
        this.peer = peer;
    }

    /** The same failure with the calling thread's stack. */
    public PostFailedException(PostFailedException original, @Nullable Throwable cause) {
        super(String.valueOf(original.getMessage()), cause);
        this.status = original.status;
        this.operation = original.operation;
        this.peer = original.peer;
    }

    public Status status() {
        return status;
    }

    public Operation operation() {
        return operation;
    }

    /** Returns the name given in {@link QueuePairOptions#peer()}. */
    public String peer() {
        return peer;
    }
}
