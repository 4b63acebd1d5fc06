package dev.gda.mux;

import dev.gda.api.spi.ProviderUnavailableException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What probing one provider found.
 *
 * @param provider the provider's name
 * @param devices the devices that opened, best first; empty if there is a problem
 * @param problem why the provider cannot be used and what to do about it, or null if it can
 */
public record Availability(
        String provider, List<String> devices, @Nullable ProviderUnavailableException problem) {
    public boolean isAvailable() {
        return problem == null;
    }
}
