package dev.gda.proxy.consumer;

import dev.gda.api.PostFailedException;
import dev.gda.api.Status;
import dev.gda.api.failure.Failures;
import dev.gda.proxy.CommandError;
import dev.gda.proxy.CommandFailedException;

/** The first command to a queue pair that did not succeed, or 0 if none was outstanding, and why. */
public record CommandFailure(long sequence, CommandError error, RuntimeException cause) {
    static CommandError errorOf(RuntimeException failure) {
        return failure instanceof PostFailedException post ? errorOf(post.status()) : CommandError.CONNECTION;
    }

    static CommandError errorOf(Status status) {
        return switch (status) {
            case LOCAL_PROTECTION, LOCAL_ACCESS -> CommandError.LOCAL_ACCESS;
            case REMOTE_ACCESS, REMOTE_INVALID_REQUEST -> CommandError.REMOTE_ACCESS;
            case LOCAL_LENGTH -> CommandError.LENGTH;
            case FLUSHED -> CommandError.FLUSHED;
            default -> CommandError.CONNECTION;
        };
    }

    /** Returns what to throw on the calling thread. */
    public RuntimeException toException() {
        if (cause instanceof CommandFailedException malformed) {
            return new CommandFailedException(malformed);
        }
        // A lost peer is no command's fault, and callers catch it by its own type.
        return error == CommandError.CONNECTION
                ? Failures.here(cause)
                : new CommandFailedException(sequence, error, String.valueOf(cause.getMessage()), cause);
    }
}
