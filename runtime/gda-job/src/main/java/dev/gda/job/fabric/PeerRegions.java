package dev.gda.job.fabric;

import dev.gda.api.Access;
import dev.gda.api.RemoteRegion;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Arenas;
import dev.gda.api.wire.WireReader;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;

/** One peer's {@link LocalRegions}, imported on each rail when first asked for. Thread-safe. */
public final class PeerRegions implements AutoCloseable {
    private final Routes routes;
    private final FailureState failure;
    private final Route route;
    private final byte[] descriptor;
    private final Map<Rail, RemoteRegion> imported = new HashMap<>();
    private boolean closed;

    PeerRegions(Routes routes, FailureState failure, int peer, byte[] descriptor) {
        this.routes = routes;
        this.failure = failure;
        this.route = routes.to(peer);
        this.descriptor = descriptor;
    }

    /** Returns the memory as {@code rail} reaches it. This locks and allocates: keep what the data path needs. */
    public RemoteRegion on(Rail rail) {
        try {
            return importOnce(rail);
        } catch (RuntimeException e) {
            throw failure.explain(e);
        }
    }

    /** Returns the memory as the peer's route reaches it. */
    public PeerMemory resolve() {
        RemoteRegion data = on(route.data());
        MemorySegment mapped = route.mapped() ? data.mapped() : null;
        return new PeerMemory(
                data.address(),
                data.size(),
                data.key(),
                descriptorOn(route.atomics()).length == 0
                        ? 0
                        : on(route.atomics()).key(),
                data.rights().contains(Access.WRITE),
                data.rights().contains(Access.ATOMIC),
                mapped,
                route.cpuAtomics() ? mapped : null);
    }

    /** Imports the memory if that takes a mapping, of which the host has only so many. */
    public void mapNow() {
        if (routes.device(route.data()).capabilities().mapsPeers() && descriptorOn(route.data()).length > 0) {
            var _ = on(route.data());
        }
    }

    @Override
    public synchronized void close() {
        closed = true;
        Cleanup cleanup = new Cleanup();
        imported.values().forEach(region -> cleanup.run(() -> Arenas.closeEventually(region::close)));
        imported.clear();
        cleanup.finish();
    }

    private synchronized RemoteRegion importOnce(Rail rail) {
        if (closed) {
            throw new IllegalStateException("This memory has been released");
        }
        return imported.computeIfAbsent(rail, _ -> routes.device(rail).importRegion(descriptorOn(rail)));
    }

    /** Empty if the peer has not registered the memory with that device. */
    private byte[] descriptorOn(Rail rail) {
        WireReader in = new WireReader(descriptor, "list of regions");
        for (int device = 0; device < rail.peerDevice(); device++) {
            in.getBytes();
        }
        return in.getBytes();
    }
}
