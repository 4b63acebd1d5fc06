package dev.gda.ring;

import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.base.SelfTest;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.spi.NicPort;
import dev.gda.api.spi.Provider;
import java.util.List;
import java.util.ServiceLoader;

/** A provider that writes a NIC family's rings itself, and so can run over any back end of that family. Immutable. */
public class RingProvider implements Provider {
    private static final int PRIORITY = 80;

    private final RingFormat format;
    private final RingSource source;
    private final int priority;

    /** Makes the provider for real NICs. */
    protected RingProvider(RingFormat format, RingSource vendor) {
        this(format, vendor, PRIORITY);
    }

    private RingProvider(RingFormat format, RingSource source, int priority) {
        this.format = format;
        this.source = source;
        this.priority = priority;
    }

    /** Returns this provider over other rings, with the source's name and chosen {@link #ONLY_BY_NAME}. */
    public final Provider over(RingSource other) {
        return new RingProvider(format, other, ONLY_BY_NAME);
    }

    @Override
    public final List<Provider> variants() {
        return ServiceLoader.load(RingSource.class, RingProvider.class.getClassLoader()).stream()
                .map(ServiceLoader.Provider::get)
                .filter(other -> other.family().equals(name()))
                .map(this::over)
                .toList();
    }

    /** Returns what the family's rings hold. */
    public final RingFormat format() {
        return format;
    }

    /** Returns where its rings come from. */
    public final RingSource source() {
        return source;
    }

    @Override
    public final List<NicPort> ports(Settings settings) {
        return source.ports(settings);
    }

    @Override
    public final boolean replacesNetwork(Settings settings) {
        return source.replacesNetwork(settings);
    }

    @Override
    public final String name() {
        return source.name();
    }

    @Override
    public final List<Setting<?>> settings() {
        return source.settings();
    }

    @Override
    public final int priority() {
        return priority;
    }

    @Override
    public final boolean crossesHosts() {
        return source.crossesHosts();
    }

    @Override
    public final List<String> devices(Settings settings) {
        return source.devices(settings);
    }

    @Override
    public final Device open(String device, Settings settings) {
        RingBackEnd backEnd = source.open(device, settings);
        try {
            Capabilities advertised = backEnd.capabilities();
            Capabilities offered = Capabilities.of(
                            Math.min(advertised.inlineLimit(), format.inlineLimit()),
                            Math.min(advertised.largestMessage(), RingFormat.LARGEST_MESSAGE),
                            advertised.atomics())
                    .withGpuMemory(advertised.gpuMemory())
                    .withSocketPerQueuePair(advertised.socketPerQueuePair())
                    .withOrdersAtomics(advertised.ordersAtomics());
            // The self-test may close a device and open another, so only the one that passes owns the back end.
            RingDevice proven = (RingDevice) SelfTest.open(
                    offered, claimed -> new RingDevice(name(), device, claimed, settings, format, backEnd));
            proven.ownBackEnd();
            return proven;
        } catch (RuntimeException e) {
            throw Cleanup.after(e, backEnd::close);
        }
    }
}
