package dev.gda.bench.nic;

import dev.gda.api.Capabilities;
import dev.gda.api.Settings;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.ring.RingBackEnd;
import dev.gda.ring.RingSizes;
import dev.gda.ring.RingSource;
import dev.gda.ring.Rings;
import java.util.List;
import java.util.ServiceLoader;

/** Lets the mux open a device on plain memory: a simulated NIC passes the self-test, and then steps aside. */
final class PlainSource implements RingSource, RingBackEnd {
    private final RingSource simulator;
    private RingBackEnd simulated;
    private Rings next;

    PlainSource(String family) {
        simulator = ServiceLoader.load(RingSource.class).stream()
                .map(ServiceLoader.Provider::get)
                .filter(source -> source.family().equals(family))
                .findFirst()
                .orElseThrow();
    }

    void useNext(Rings rings) {
        next = rings;
    }

    @Override
    public String name() {
        return "plain-" + family();
    }

    @Override
    public String family() {
        return simulator.family();
    }

    @Override
    public boolean crossesHosts() {
        return false;
    }

    @Override
    public List<String> devices(Settings settings) {
        return simulator.devices(settings);
    }

    @Override
    public RingBackEnd open(String device, Settings settings) {
        simulated = simulator.open(device, settings);
        return this;
    }

    @Override
    public Capabilities capabilities() {
        return simulated.capabilities();
    }

    @Override
    public Registration register(LocalMemory memory) {
        return simulated.register(memory);
    }

    @Override
    public Rings createRings(RingSizes sizes) {
        return next == null ? simulated.createRings(sizes) : next;
    }

    @Override
    public void close() {
        simulated.close();
    }
}
