package dev.gda.mux;

import dev.gda.api.spi.ProviderUnavailableException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What probing one provider found. Immutable. */
public final class Availability {
    private final String provider;
    private final List<String> devices;
    private final @Nullable ProviderUnavailableException problem;

    Availability(String provider, List<String> devices, @Nullable ProviderUnavailableException problem) {
        this.provider = provider;
        this.devices = List.copyOf(devices);
        this.problem = problem;
    }

    /** Returns the provider's name. */
    public String provider() {
        return provider;
    }

    /** Returns the devices that opened, best first: none if there is a problem. */
    public List<String> devices() {
        return devices;
    }

    /** Returns why the provider cannot be used and what to do about it, or null if it can. */
    public @Nullable ProviderUnavailableException problem() {
        return problem;
    }

    public boolean isAvailable() {
        return problem == null;
    }

    @Override
    public String toString() {
        return provider + ": " + (problem == null ? devices : problem.getMessage());
    }
}
