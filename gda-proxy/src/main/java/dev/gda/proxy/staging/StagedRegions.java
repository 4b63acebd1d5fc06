package dev.gda.proxy.staging;

import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.RegionTable;
import dev.gda.api.base.RemoteMemory;
import dev.gda.api.spi.GpuDirect;
import dev.gda.api.spi.GpuSharing;
import dev.gda.proxy.posting.BatchedQueuePair;
import java.util.Optional;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The GPU memory that one device stages, its own and its peers', by random keys. Thread-safe. */
public final class StagedRegions {
    final RegionTable<StagedMemory> own = new RegionTable<>();
    final RegionTable<RemoteMemory> imported = new RegionTable<>();
    final Set<BatchedQueuePair> links = ConcurrentHashMap.newKeySet();

    private final Optional<GpuSharing> sharing = find(GpuSharing.class);
    private final Optional<GpuDirect> direct = find(GpuDirect.class);

    /** Returns whether {@code gda-gpu} is on the path. */
    public boolean hasDriver() {
        return sharing.isPresent() && direct.isPresent();
    }

    public boolean serves(GpuMemory memory) {
        return hasDriver() && sharing.orElseThrow().serves(memory.kind());
    }

    public GpuDirect direct() {
        return direct.orElseThrow();
    }

    /** Without {@code needed}, the driver hears of the memory only if a peer asks for it. */
    public StagedMemory add(LocalMemory memory, boolean needed) {
        return new StagedMemory(memory, sharing.orElseThrow(), own, needed);
    }

    /** Returns what forgets it again. */
    public Runnable addRemote(int token, RemoteMemory memory) {
        imported.add(memory.owner(), token, memory);
        return () -> imported.remove(memory.owner(), token, memory);
    }

    /** Ends every wait that depends on the staging thread. */
    public void failLinks(GdaException cause) {
        links.forEach(link -> link.fail(cause));
    }

    private static <T> Optional<T> find(Class<T> service) {
        return ServiceLoader.load(service, StagedRegions.class.getClassLoader()).findFirst();
    }
}
