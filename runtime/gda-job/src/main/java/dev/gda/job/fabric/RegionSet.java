package dev.gda.job.fabric;

import dev.gda.api.SharedMemory;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Arenas;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One piece of memory on every member of a fabric, each known to all. Thread-safe. */
public final class RegionSet implements AutoCloseable {
    private final LocalRegions local;
    private final List<PeerRegions> peers;
    private final ResourceStack resources = new ResourceStack();

    RegionSet(LocalRegions local, List<PeerRegions> peers) {
        this.local = local;
        this.peers = peers;
        peers.forEach(peer -> resources.add(peer::close));
    }

    public LocalRegions local() {
        return local;
    }

    public PeerRegions of(int peer) {
        return peers.get(peer);
    }

    /** Has {@link #close} run {@code step} once, while the peers' memory is still mapped. */
    public void beforeClose(Runnable step) {
        resources.add(step);
    }

    /** Deregisters the local memory and forgets the peers'. Not collective: a peer's later access to it fails. */
    @Override
    public void close() {
        close(null);
    }

    /**
     * As {@link #close()}, and frees the memory, or has that done once I/O on it has ended. Freeing ends the regions without
     * waiting for a neighbour that has been stopped.
     */
    public synchronized void close(@Nullable SharedMemory memory) {
        new Cleanup()
                .run(resources::close)
                .run(memory == null ? local::close : () -> Arenas.closeEventually(memory::close))
                .finish();
    }
}
