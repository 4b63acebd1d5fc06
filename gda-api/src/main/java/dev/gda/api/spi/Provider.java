package dev.gda.api.spi;

import dev.gda.api.Device;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import java.util.List;

/**
 * One kind of hardware. Found by {@link java.util.ServiceLoader}; making one loads no library and cannot fail.
 * Thread-safe.
 */
public interface Provider extends SettingSource {
    /** A {@link #priority()} that keeps {@code auto} from choosing the provider. */
    int ONLY_BY_NAME = -1;

    /** Returns the name that settings use, in lower case. */
    String name();

    /** Returns the rank among providers for {@code auto}: higher is better. */
    int priority();

    /** Returns whether the provider reaches other hosts. */
    boolean crossesHosts();

    /**
     * Looks for usable devices, anew on each call, and returns their names, best first. Never empty.
     *
     * @throws ProviderUnavailableException if there are none
     */
    List<String> devices(Settings settings);

    /**
     * Opens one of the {@link #devices}.
     *
     * @throws ProviderUnavailableException if it turns out not to work
     */
    Device open(String device, Settings settings);

    /** Returns the provider's own settings, whose names start with its name and a dot. None by default. */
    @Override
    default List<Setting<?>> settings() {
        return List.of();
    }

    /**
     * Returns the RDMA ports from which {@link #devices} picks, those that are down too, anew on each call. From them a
     * job learns its rails and which is near which GPU. None by default, and none if the provider cannot be used here.
     */
    default List<NicPort> ports(Settings settings) {
        return List.of();
    }

    /**
     * Returns whether the settings describe a pretended host whose NICs this provider drives. {@code auto} then takes such
     * providers in place of all others that cross hosts.
     */
    default boolean replacesNetwork(Settings settings) {
        return false;
    }

    /** Returns the providers that run this one's code over other hardware, such as a simulated NIC. */
    default List<Provider> variants() {
        return List.of();
    }
}
