package dev.gda.server.control;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Networks;
import dev.gda.api.spi.Provider;
import dev.gda.mux.Providers;
import java.net.InetAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A node's devices, each opened when a connection first needs it, on that connection's network. Thread-safe. */
public final class Devices implements AutoCloseable {
    private final Settings settings;
    private final List<Provider> candidates;
    private final Map<Place, Device> byPlace = new HashMap<>();
    private final Map<List<String>, Device> byName = new HashMap<>();
    private boolean closed;

    /** Fails at once if no provider has a device. Which network to open it on is not known yet. */
    public Devices(Settings settings) {
        this.settings = settings;
        this.candidates = Providers.load().candidates(settings);
        if (!settings.get(Settings.DEVICES).isEmpty() || candidates.stream().noneMatch(this::hasDevices)) {
            Providers.of(candidates).open(settings).close();
        }
    }

    /** Returns the providers that the settings allow, best first. */
    List<Provider> candidates() {
        return candidates;
    }

    /** With {@code onlyThere}, the device must not listen on any other address than {@code local}. */
    synchronized Device of(Provider provider, InetAddress local, boolean onlyThere) {
        if (closed) {
            throw new IllegalStateException("This node is closed");
        }
        return byPlace.computeIfAbsent(new Place(provider.name(), local, onlyThere), _ -> {
            Settings bound = Networks.on(settings, local).toBuilder()
                    .set(Networks.BIND_ONLY.name(), Boolean.toString(onlyThere))
                    .build();
            List<Device> all = Providers.openAll(provider, bound);
            // A NIC serves all addresses alike, and a buffer is to be registered with it once.
            Device kept = byName.computeIfAbsent(
                    List.of(provider.name(), all.getFirst().name()), _ -> all.getFirst());
            all.stream().filter(device -> !device.equals(kept)).forEach(Device::close);
            return kept;
        });
    }

    @Override
    public synchronized void close() {
        closed = true;
        Cleanup cleanup = new Cleanup();
        byName.values().forEach(device -> cleanup.run(device::close));
        cleanup.finish();
    }

    private boolean hasDevices(Provider provider) {
        try {
            return !provider.devices(settings).isEmpty();
        } catch (GdaException | LinkageError unavailable) {
            return false;
        }
    }

    private record Place(String provider, InetAddress local, boolean onlyThere) {}
}
