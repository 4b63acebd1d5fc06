package dev.gda.ring;

import dev.gda.api.Settings;
import dev.gda.api.spi.ProviderUnavailableException;
import java.util.List;

/**
 * Where the back ends of one NIC family come from: the vendor's library, or a simulator. A source that is offered as a
 * service is paired with its family's {@link RingProvider}. Making one loads nothing and cannot fail.
 */
public interface RingSource {
    /** Returns the name of the provider that runs over this source, such as {@code sim-mlx5}. */
    String name();

    /** Returns the name of the direct provider whose formats the rings have: mlx5, bnxt or ionic. */
    String family();

    boolean crossesHosts();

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
