package dev.gda.job.fabric;

import dev.gda.api.RemoteRegion;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** One piece of memory on every rank, each known to all. A peer's is imported when first asked for. Thread-safe. */
public final class RegionSet implements AutoCloseable {
    private final Fabric fabric;
    private final LocalRegions local;
    private final List<byte[]> descriptors;
    private final Map<Way, RemoteRegion> imported = new HashMap<>();
    private final List<Runnable> closers = new ArrayList<>();
    private boolean closed;

    RegionSet(Fabric fabric, LocalRegions local, List<byte[]> descriptors) {
        this.fabric = fabric;
        this.local = local;
        this.descriptors = descriptors;
    }

    public LocalRegions local() {
        return local;
    }

    /** Returns a peer's memory as {@code path} reaches it. This locks and allocates: keep what the data path needs. */
    public synchronized RemoteRegion remote(int peer, Path path) {
        if (closed) {
            throw new IllegalStateException("This memory has been released");
        }
        return imported.computeIfAbsent(new Way(peer, path), this::importRegion);
    }

    /** Has {@link #close} run {@code step} once, while the peers' memory is still mapped. */
    public synchronized void beforeClose(Runnable step) {
        closers.add(step);
    }

    /** Deregisters the local memory and forgets the peers'. The caller sees to it that no peer still needs it. */
    @Override
    public synchronized void close() {
        closed = true;
        Cleanup cleanup = new Cleanup();
        closers.forEach(cleanup::run);
        closers.clear();
        imported.values().forEach(region -> cleanup.run(region::close));
        imported.clear();
        cleanup.run(local::close).finish();
    }

    private RemoteRegion importRegion(Way way) {
        WireReader in = new WireReader(descriptors.get(way.peer()), "list of regions");
        for (int device = 0; device < way.path().peerDevice(); device++) {
            in.getBytes();
        }
        try {
            return fabric.devices().get(way.path().device()).importRegion(in.getBytes());
        } catch (RuntimeException e) {
            throw fabric.explain(e);
        }
    }

    private record Way(int peer, Path path) {}
}
