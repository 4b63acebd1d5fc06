package dev.gda.server.memory;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.Region;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.spi.GpuCopier;
import dev.gda.server.BufferClosedException;
import java.lang.foreign.MemorySegment;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What stands behind a local buffer: its registrations, the peers that have their keys, and the local transfers that use
 * it. Thread-safe; the hooks that change something run under its monitor.
 */
public abstract class ServedMemory {
    /** Where a local post finds the memory. */
    public record Placement(long address, int key) {}

    public final long size;
    public final Set<Access> rights;
    public final BufferName.Kind kind;

    private final BufferTable<ServedMemory> table;
    private final Map<Device, Region> regions = new ConcurrentHashMap<>(2);

    /** Each asks one peer to give back its keys to the buffer of an id. */
    private final Set<LongConsumer> holders = ConcurrentHashMap.newKeySet(2);

    /** The local transfers, and one more until it is closed. */
    private final AtomicInteger uses = new AtomicInteger(1);

    /** The shares of local transfers that carry its own keys. */
    public final AtomicInteger posts = new AtomicInteger();

    private final @Nullable AtomicDomain domain;

    private long id;
    private volatile boolean closed;

    protected ServedMemory(BufferTable<ServedMemory> table, long size, Set<Access> rights, BufferName.Kind kind) {
        this.table = table;
        this.size = size;
        this.rights = Set.copyOf(rights);
        this.kind = kind;
        this.domain = rights.contains(Access.ATOMIC) ? new AtomicDomain() : null;
    }

    public abstract MemorySegment segment();

    /** Returns a way for the CPU to copy in and out, to be closed. The caller has retained the memory. */
    public abstract GpuCopier.Window open();

    /** Returns null if the device cannot reach this kind of memory. */
    protected abstract @Nullable Region register(Device device, Set<Access> given);

    /** Returns the address of the first byte, or 0 if that is a multiple of 8. */
    protected long address() {
        return 0;
    }

    /** The first step of closing. If it throws, nothing has changed. */
    protected void invalidate() {}

    /** Runs once the buffer is closed, and neither a peer nor a local transfer can touch it. */
    protected void recycle() {}

    /** Runs when the last peer has given back its keys. */
    protected void onUnheld() {}

    /** Tells whether the memory is still there, though the buffer may be open. */
    protected boolean isAlive() {
        return true;
    }

    public boolean isWritable() {
        return true;
    }

    /** Returns a bit for each of the devices that should carry its data. */
    public long nearest(List<Device> devices) {
        return -1;
    }

    /** Tells whether a NIC's writes may be unseen after they have completed, until that NIC has read the memory. */
    public boolean holdsWrites() {
        return false;
    }

    /** For memory that {@link #holdsWrites}: has the NIC read it, and waits for that. */
    public void flush(Device nic) {}

    /** Returns false if a peer must ask again later. Called without the monitor, before {@link #grant}. */
    public boolean makeRoom() {
        return true;
    }

    public final void requireOwner(long node) {
        if (node != table.node) {
            throw new IllegalArgumentException(
                    "This buffer belongs to another node. Register the memory with this one.");
        }
    }

    public final synchronized BufferName name(Set<Access> shown) {
        requireOpen();
        if (id == 0) {
            id = table.name(this);
        }
        return new BufferName(table.node, id, size, shown, kind, (int) (address() % Long.BYTES), holdsWrites());
    }

    /** Returns null if the data must be staged through host memory. The caller has retained the memory. */
    public @Nullable Placement placement(Device device) {
        Region region = on(device);
        return region == null ? null : new Placement(region.address(), region.key());
    }

    /** Returns the registration with the buffer's rights, or null if the device cannot reach the memory. */
    public final @Nullable Region on(Device device) {
        Region region = regions.get(device);
        return region == null ? registerOnce(device) : region;
    }

    /** Notes a peer that is to be told when the keys go, and makes what it is given. */
    public final synchronized <T> T grant(LongConsumer holder, Supplier<T> keys) {
        return forPeer(() -> {
            holders.add(holder); // first, since the memory's arena may close at any time
            return keys.get();
        });
    }

    /** Does something for a peer, which a close waits for. */
    public final synchronized <T> T forPeer(Supplier<T> action) {
        if (closed || !isAlive()) {
            throw new BufferClosedException("its owner has closed it");
        }
        return action.get();
    }

    /** Returns what peers may do through a device with which it is registered. */
    public final synchronized Set<Access> rightsThrough(Device device, Region region) {
        Set<Access> both = new HashSet<>(rightsFor(device));
        both.retainAll(region.rights());
        return both;
    }

    /** See {@link AtomicDomain#claim}. The holder has been granted keys. */
    public final synchronized OptionalLong claimAtomics(LongConsumer holder, List<Device> devices, long reached) {
        return domain == null || reached == 0 ? OptionalLong.of(0) : domain.claim(holder, id, devices, reached);
    }

    public final synchronized void giveBack(LongConsumer holder) {
        if (domain != null) {
            domain.release(holder);
        }
        if (holders.remove(holder) && holders.isEmpty()) {
            onUnheld();
        }
    }

    /** Keeps the memory from being used for another buffer until {@link #release}. */
    public final void retain() {
        requireOpen();
        if (uses.getAndUpdate(count -> count == 0 ? 0 : count + 1) == 0) {
            requireOpen();
        }
    }

    public final void release() {
        if (uses.decrementAndGet() == 0) {
            recycle();
        }
    }

    public final synchronized void close() {
        if (closed) {
            return;
        }
        invalidate();
        deregister();
        closed = true;
        recall();
        table.remove(this, id);
        release();
    }

    protected void deregister() {
        if (!regions.isEmpty()) {
            // Only a device whose peers write from this host can refuse, so it is asked first.
            regions.entrySet().stream()
                    .sorted(Comparator.comparing(
                            entry -> !entry.getKey().capabilities().copiesWithinHost()))
                    .forEach(entry -> entry.getValue().close());
            regions.clear();
        }
    }

    /** Asks the peers to give back their keys, and returns whether there are any. */
    protected final boolean recall() {
        holders.forEach(holder -> holder.accept(id));
        return !holders.isEmpty();
    }

    protected final boolean isInLocalUse() {
        return uses.get() > 1;
    }

    protected final void requireOpen() {
        if (closed) {
            throw new IllegalStateException("This buffer is closed. Register the memory again to use it.");
        }
    }

    private synchronized @Nullable Region registerOnce(Device device) {
        requireOpen();
        Region region = regions.get(device);
        if (region == null) {
            Set<Access> given = rightsFor(device);
            // Peers map only memory with all rights. A mapping that takes writes cannot refuse atomics, so the nodes
            // do.
            boolean mapped = kind == BufferName.Kind.SHARED
                    && given.contains(Access.WRITE)
                    && device.capabilities().mapsPeers();
            region = register(device, mapped ? Access.ALL : given);
            if (region != null) {
                // A close waits neither for peers nor for local posts.
                AbstractDevice.guardKeys(region, () -> !holders.isEmpty() || posts.get() > 0);
                regions.put(device, region);
                if (given.contains(Access.ATOMIC)) { // only now: a registration that throws may be tried again
                    Objects.requireNonNull(domain).add(device);
                }
            }
        }
        return region;
    }

    private Set<Access> rightsFor(Device device) {
        if (domain == null || domain.admits(device)) {
            return rights;
        }
        Set<Access> fewer = new HashSet<>(rights);
        fewer.remove(Access.ATOMIC);
        return fewer;
    }

    /** Tells whether a writable mapping would let peers do nothing that these rights do not. */
    static boolean allowMapping(Set<Access> rights) {
        return rights.contains(Access.READ) && rights.contains(Access.WRITE);
    }
}
