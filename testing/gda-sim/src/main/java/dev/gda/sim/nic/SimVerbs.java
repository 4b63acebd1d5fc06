package dev.gda.sim.nic;

import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.api.spi.NicPort;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.ring.RingProvider;
import dev.gda.sim.shape.HostShape;
import java.util.List;
import java.util.ServiceLoader;

/**
 * What {@code verbs} is to a real server: it takes NICs of every family, and kernels cannot write its rings. A family's
 * provider does the work of the vendor's driver.
 */
public final class SimVerbs implements Provider {
    /** Any family's source lists the same NICs here. */
    private final SimSource anyFamily = new SimSource.Mlx5().throughVerbs();

    /** For the service loader. */
    public SimVerbs() {}

    /** Among providers of equal priority, this name comes after the families'. */
    @Override
    public String name() {
        return SimSource.VERBS;
    }

    @Override
    public int priority() {
        return ONLY_BY_NAME;
    }

    @Override
    public boolean crossesHosts() {
        return true;
    }

    @Override
    public boolean replacesNetwork(Settings settings) {
        return HostShape.isServer(settings);
    }

    @Override
    public List<NicPort> ports(Settings settings) {
        return anyFamily.ports(settings);
    }

    @Override
    public List<String> devices(Settings settings) {
        return anyFamily.devices(settings);
    }

    @Override
    public Device open(String device, Settings settings) {
        String family = anyFamily.find(device, settings).family();
        RingProvider driver = ServiceLoader.load(Provider.class, SimVerbs.class.getClassLoader()).stream()
                .filter(found -> RingProvider.class.isAssignableFrom(found.type()))
                .map(found -> (RingProvider) found.get())
                .filter(provider -> provider.name().equals(family))
                .findFirst()
                .orElseThrow(() -> new ProviderUnavailableException(
                        device + " is a simulated " + family + " NIC, and that provider is not on the path.",
                        "Add dev.gda:gda-" + family + " to the dependencies."));
        return driver.over(SimSource.of(family).throughVerbs()).open(device, settings);
    }
}
