package dev.gda.api.failure;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.PostFailedException;

/** Makes the exceptions that several layers throw alike. Thread-safe. */
public final class Failures {
    private Failures() {}

    /**
     * Returns a stored failure as a new exception of the same kind. Throwing the stored one would show another thread's
     * stack, and try-with-resources cannot suppress an exception into itself.
     */
    public static RuntimeException here(RuntimeException stored) {
        String message = String.valueOf(stored.getMessage());
        Throwable cause = stored.getCause();
        return switch (stored) {
            case PeerFailedException.Closed _ -> new PeerFailedException.Closed(message);
            case PeerFailedException peer -> new PeerFailedException(peer.rank(), message, cause);
            case PostFailedException post -> new PostFailedException(post, cause);
            case GdaTimeoutException _ -> new GdaTimeoutException(message);
            case IllegalStateException _ -> new IllegalStateException(message, cause);
            case IllegalArgumentException _ -> new IllegalArgumentException(message, cause);
            default -> new GdaException(message, cause);
        };
    }

    /** The thread's interrupt status stays set. */
    public static GdaException interrupted(String what) {
        return new GdaException("Interrupted while waiting for " + what, new InterruptedException());
    }
}
