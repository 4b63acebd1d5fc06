package dev.gda.api.spi;

import dev.gda.api.GdaException;
import org.jspecify.annotations.Nullable;

/** A provider cannot be used on this host. */
public final class ProviderUnavailableException extends GdaException {
    private static final long serialVersionUID = 1;

    private final String reason;
    private final String cure;

    /** Both texts are whole sentences. */
    public ProviderUnavailableException(String reason, String cure) {
        this(reason, cure, null);
    }

    public ProviderUnavailableException(String reason, String cure, @Nullable Throwable cause) {
        super(reason + " " + cure, cause);
        this.reason = reason;
        this.cure = cure;
    }

    /** Returns why not. */
    public String reason() {
        return reason;
    }

    /** Returns what to do about it. */
    public String cure() {
        return cure;
    }
}
