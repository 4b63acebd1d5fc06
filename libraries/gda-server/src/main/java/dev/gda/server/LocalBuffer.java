package dev.gda.server;

import dev.gda.api.Access;
import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.Region;
import dev.gda.api.SharedMemory;
import java.lang.foreign.MemorySegment;
import java.util.Comparator;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Memory that a node's connections may use, present and future. It is registered with a device when a
 * connection first needs it there, and stays so while peers come and go. Thread-safe.
 */
public final class LocalBuffer implements AutoCloseable {
    private final long node;
    private final Consumer<LocalBuffer> onClose;
    private final MemorySegment memory;
    private final Set<Access> rights;
    private final @Nullable SharedMemory owned;
    private final Map<Device, Region> regions = new ConcurrentHashMap<>();
    private Capabilities.@Nullable Atomics domain;
    private boolean closed;

    LocalBuffer(
            long node,
            MemorySegment memory,
            Set<Access> rights,
            @Nullable SharedMemory owned,
            Consumer<LocalBuffer> onClose) {
        this.onClose = onClose;
        this.node = node;
        this.memory = memory;
        this.rights = Set.copyOf(rights);
        this.owned = owned;
    }

    public MemorySegment segment() {
        return memory;
    }

    /**
     * Deregisters the memory, and frees it if it is the node's. Once this returns, no remote access lands. If it throws,
     * for the reasons that {@link Region#close} gives, nothing has changed, and it can be called again.
     */
    @Override
    public synchronized void close() {
        if (owned != null) {
            owned.close();
        }
        // Only a device whose peers write from this host can refuse, so it is asked first.
        regions.entrySet().stream()
                .sorted(Comparator.comparing(
                        entry -> !entry.getKey().capabilities().copiesWithinHost()))
                .forEach(entry -> entry.getValue().close());
        regions.clear();
        closed = true;
        onClose.accept(this);
    }

    Region on(long user, Device device) {
        if (user != node) {
            throw new IllegalArgumentException(
                    "This buffer belongs to another node. Register the memory with this one.");
        }
        Region region = regions.get(device);
        return region == null ? register(device) : region;
    }

    private synchronized Region register(Device device) {
        if (closed) {
            throw new IllegalStateException("This buffer is closed. Register the memory again to use it.");
        }
        return regions.computeIfAbsent(device, _ -> {
            Capabilities.Atomics atomics = device.capabilities().atomics();
            boolean atomic = admits(atomics);
            Set<Access> given = atomic ? rights : rightsWithoutAtomic();
            Region region = owned == null
                    ? device.register(memory, given)
                    : device.register(owned, 0, memory.byteSize(), given);
            if (atomic) {
                domain = atomics; // only now: a registration that throws may be tried again
            }
            return region;
        });
    }

    /** A NIC's atomics do not exclude a CPU's or another NIC's, so the first domain to get the right keeps it. */
    private boolean admits(Capabilities.Atomics atomics) {
        boolean fits = domain == null || (domain == Capabilities.Atomics.CPU && atomics == domain);
        return fits && atomics != Capabilities.Atomics.NONE;
    }

    private Set<Access> rightsWithoutAtomic() {
        Set<Access> fewer = new HashSet<>(rights);
        fewer.remove(Access.ATOMIC);
        return fewer;
    }
}
