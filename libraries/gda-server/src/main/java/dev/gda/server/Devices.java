package dev.gda.server;

import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.spi.Provider;
import dev.gda.mux.Providers;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A node's devices, one for each provider, opened when a connection first needs it. Thread-safe. */
final class Devices implements AutoCloseable {
    private final Settings settings;
    private final List<Provider> candidates;
    private final Map<String, Device> open = new HashMap<>();
    private boolean closed;

    Devices(Settings settings) {
        this.settings = settings;
        this.candidates = Providers.load().candidates(settings);
        // One is opened now, so that a node without any fails at once.
        Device first = Providers.of(candidates).open(settings);
        open.put(first.provider(), first);
    }

    /** Returns the providers that the settings allow, best first. */
    List<Provider> candidates() {
        return candidates;
    }

    synchronized Device of(Provider provider) {
        if (closed) {
            throw new IllegalStateException("This node is closed");
        }
        return open.computeIfAbsent(provider.name(), _ -> {
            List<Device> all = Providers.openAll(provider, settings);
            all.subList(1, all.size()).forEach(Device::close);
            return all.getFirst();
        });
    }

    @Override
    public synchronized void close() {
        closed = true;
        Cleanup cleanup = new Cleanup();
        open.values().forEach(device -> cleanup.run(device::close));
        cleanup.finish();
    }
}
