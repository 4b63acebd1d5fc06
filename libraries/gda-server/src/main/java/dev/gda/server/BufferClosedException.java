package dev.gda.server;

import dev.gda.api.GdaException;

/**
 * The owner of a remote buffer has closed it, as a cache does when it evicts. Only the transfers on that buffer fail. What
 * a get left in its destination means nothing.
 */
public final class BufferClosedException extends GdaException {
    private static final long serialVersionUID = 1;

    public BufferClosedException(String message) {
        super(message);
    }
}
