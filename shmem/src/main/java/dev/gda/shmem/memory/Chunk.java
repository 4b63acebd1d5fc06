package dev.gda.shmem.memory;

import dev.gda.api.RemoteRegion;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.RegionSet;
import org.jspecify.annotations.Nullable;

/** The part of a {@link Space} that one registration covers. Thread-safe. */
public final class Chunk {
    /**
     * How a queue pair names a peer's chunk.
     *
     * @param base the remote address of the space's offset 0
     * @param key the remote key
     */
    public record Target(long base, int key) {}

    private final Fabric fabric;
    private final long start;
    private final long end;
    private final RegionSet regionSet;
    private final LocalKeys.Range range;

    // Filled without a lock: a Target's fields are final, and two threads would compute the same.
    private final @Nullable Target[] targets;

    Chunk(Fabric fabric, long start, long end, RegionSet regionSet, LocalKeys.Range range) {
        this.fabric = fabric;
        this.start = start;
        this.end = end;
        this.regionSet = regionSet;
        this.range = range;
        this.targets = new Target[2 * fabric.group().size()];
    }

    public long start() {
        return start;
    }

    public long end() {
        return end;
    }

    public Target target(int pe, boolean forAtomics) {
        int index = 2 * pe + (forAtomics ? 1 : 0);
        Target target = targets[index];
        if (target == null) {
            RemoteRegion region = regionSet.remote(
                    pe,
                    forAtomics ? fabric.route(pe).atomics() : fabric.route(pe).data());
            target = new Target(region.address() - start, region.key());
            targets[index] = target;
        }
        return target;
    }

    void close(LocalKeys keys) {
        keys.remove(range);
        regionSet.close();
    }
}
