package dev.gda.server.control;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Networks;
import dev.gda.api.spi.Provider;
import dev.gda.mux.Providers;
import dev.gda.server.request.PipeReader;
import java.net.InetAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A node's devices, each opened when a connection first needs it, on that connection's network. Thread-safe. */
public final class Devices implements AutoCloseable {
    private final Settings settings;
    private final List<Provider> candidates;
    private final Map<Place, List<Device>> byPlace = new HashMap<>();
    private final Map<List<String>, Device> byName = new HashMap<>();
    private final Map<Device, PipeReader> readers = new HashMap<>();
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

    /** As {@link #candidates}, but the RDMA providers by their bandwidth here. That loads their libraries. */
    List<Provider> ranked() {
        return Providers.of(candidates).ranked(settings);
    }

    /** Returns the provider's devices, best first. With {@code onlyThere}, they must not listen on any other address than {@code local}. */
    synchronized List<Device> of(Provider provider, InetAddress local, boolean onlyThere) {
        requireOpen();
        return byPlace.computeIfAbsent(new Place(provider.name(), local, onlyThere), _ -> {
            Settings bound = Networks.on(settings, local).toBuilder()
                    .set(Networks.BIND_ONLY.name(), Boolean.toString(onlyThere))
                    .build();
            return Providers.openAll(provider, bound).stream().map(this::kept).toList();
        });
    }

    /** Returns a number that is larger the nearer a device is to the GPU at a PCI address. */
    public int closeness(Device device, String gpu) {
        return candidates.stream()
                .filter(provider -> provider.name().equals(device.provider()))
                .flatMap(provider -> provider.ports(settings).stream())
                .filter(port -> port.name().equals(device.name()))
                .mapToInt(port -> port.closenessTo(gpu))
                .findFirst()
                .orElse(0);
    }

    /** Returns the reader of the pipes to peers on this host, whose memory the device maps. */
    synchronized PipeReader pipes(Device device) {
        requireOpen();
        return readers.computeIfAbsent(device, PipeReader::new);
    }

    @Override
    public void close() {
        synchronized (this) {
            closed = true;
        }
        // Nothing changes from here on, and a reader's callbacks may need the lock.
        Cleanup cleanup = new Cleanup();
        readers.values().forEach(reader -> cleanup.run(reader::close));
        byName.values().forEach(device -> cleanup.run(device::close));
        cleanup.finish();
    }

    /** A NIC serves all addresses alike, and a buffer is to be registered with it once. */
    private Device kept(Device opened) {
        Device earlier = byName.putIfAbsent(List.of(opened.provider(), opened.name()), opened);
        if (earlier == null) {
            return opened;
        }
        opened.close();
        return earlier;
    }

    private void requireOpen() {
        if (closed) {
            throw new IllegalStateException("This node is closed");
        }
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
