package dev.gda.api.base;

import dev.gda.api.GdaException;

/** Registered memory is not there any more. A provider fails the one request that met it, with this message. */
public final class MemoryFaultException extends GdaException {
    private static final long serialVersionUID = 1;

    /** The message says what became of the memory. */
    public MemoryFaultException(String message) {
        super(message);
    }
}
