package dev.gda.ring;

import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.spi.NicPort;
import dev.gda.api.spi.ProviderUnavailableException;
import java.util.List;

/**
 * Where the back ends of one NIC family come from: the vendor's library, or a simulator. A source that is offered as a
 * service is paired with its family's {@link RingProvider}. Making one loads nothing and cannot fail.
 * Thread-safe.
 */
public interface RingSource {
    /** Returns the name of the provider that runs over this source: by default the family's. */
    default String name() {
        return family();
    }

    /** Returns the {@link RingFormat#family()} of the rings. */
    String family();

    /** Returns whether the NICs reach other hosts, as they do by default. */
    default boolean crossesHosts() {
        return true;
    }

    /** Returns the settings that the source reads. None by default. */
    default List<Setting<?>> settings() {
        return List.of();
    }

    /** See {@link dev.gda.api.spi.Provider#ports}. */
    default List<NicPort> ports(Settings settings) {
        return List.of();
    }

    /** See {@link dev.gda.api.spi.Provider#replacesNetwork}. */
    default boolean replacesNetwork(Settings settings) {
        return false;
    }

    /**
     * Returns the names of the usable NICs, best first. Never empty.
     *
     * @throws ProviderUnavailableException if there are none
     */
    List<String> devices(Settings settings);

    /**
     * Opens one of the {@link #devices}.
     *
     * @throws ProviderUnavailableException if it turns out not to work
     */
    RingBackEnd open(String device, Settings settings);
}
