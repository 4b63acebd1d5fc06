package dev.gda.proxy;

import dev.gda.api.GdaException;
import org.jspecify.annotations.Nullable;

/** A command of a {@link CommandRing} failed. If its queue pair reported the failure, that is the cause. */
public final class CommandFailedException extends GdaException {
    private static final long serialVersionUID = 1;

    private final long sequence;
    private final CommandError error;

    public CommandFailedException(long sequence, CommandError error, String detail, @Nullable Throwable cause) {
        super("Command " + sequence + " failed with " + error + ": " + error.explanation() + ". " + detail, cause);
        this.sequence = sequence;
        this.error = error;
    }

    /** The same failure with the calling thread's stack. */
    public CommandFailedException(CommandFailedException original) {
        super(String.valueOf(original.getMessage()), original.getCause());
        this.sequence = original.sequence;
        this.error = original.error;
    }

    /** Returns the number of the command in its ring. */
    public long sequence() {
        return sequence;
    }

    public CommandError error() {
        return error;
    }
}
