package dev.gda.api.base;

import dev.gda.api.Access;
import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.Progress;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.api.SharedMemory;
import dev.gda.api.Status;
import dev.gda.api.concurrent.Lifetime;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Arenas;
import dev.gda.api.os.FileBacking;
import dev.gda.api.wire.Descriptor;
import dev.gda.api.wire.WireReader;
import java.lang.foreign.MemorySegment;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What all devices share: argument checks, descriptors, the table of regions, and closing everything in the right order. The hooks may run on
 * several threads at once, but never during or after {@link #release}.
 */
public abstract class AbstractDevice implements Device {
    private final RegionTable<LocalMemory> byLocalKey = new RegionTable<>();
    private final RegionTable<RemoteMemory> byRemoteKey = new RegionTable<>();
    private final String provider;
    private final String name;
    private final Capabilities capabilities;
    private final Settings settings;
    private final Waiter waiter;
    private final long instance = new SecureRandom().nextLong();
    private final Set<QueuePair> queuePairs = ConcurrentHashMap.newKeySet();
    private final Set<RemoteRegion> imports = ConcurrentHashMap.newKeySet();
    private final Set<RegisteredRegion> regions = ConcurrentHashMap.newKeySet();
    private final Lifetime lifetime;

    /** Plain, since whoever has a file's lkey has seen its registration. */
    private boolean hasHadFiles;

    /** Waits on the device's queue pairs drive {@code driven}. */
    protected AbstractDevice(
            String provider, String name, Capabilities capabilities, Settings settings, Progress... driven) {
        this.provider = provider;
        this.name = name;
        this.lifetime = new Lifetime(provider + " device " + name + " is closed");
        this.capabilities = capabilities;
        this.settings = settings;
        this.waiter = new Waiter(settings.get(Settings.TIMEOUT), driven);
    }

    /** Registers memory whose arguments have been checked. */
    protected abstract Registration registerMemory(LocalMemory memory);

    /** Reads what the peer's {@link Registration#describe} wrote. */
    protected abstract Import importMemory(RemoteMemory memory, WireReader in);

    /** Makes a queue pair that is not connected. The device closes it, unless it has been told to {@link #forget} it. */
    protected abstract QueuePair newQueuePair(QueuePairOptions options);

    /** Frees the device itself. Called once, after its queue pairs and regions have closed. */
    protected abstract void release();

    /** Returns the name in this device's descriptors. Two devices understand each other only if theirs are equal. */
    protected String dialect() {
        return provider;
    }

    @Override
    public final String provider() {
        return provider;
    }

    @Override
    public final String name() {
        return name;
    }

    @Override
    public final Capabilities capabilities() {
        return capabilities;
    }

    /** Returns the settings with which the device was opened. */
    public final Settings settings() {
        return settings;
    }

    /** Returns the waiter for its queue pairs, which keeps to the timeout and drives progress. */
    public final Waiter waiter() {
        return waiter;
    }

    /** Returns a random number that tells this opening of the device from all others, past ones included. */
    public final long instance() {
        return instance;
    }

    /** Returns the open region that has this lkey. It neither locks nor allocates. */
    public final @Nullable LocalMemory findLocal(int key) {
        return byLocalKey.find(key);
    }

    /** As {@link #findLocal}, for a region that was imported from the device whose {@link #instance} is given. */
    public final @Nullable RemoteMemory findRemote(long owner, int key) {
        return byRemoteKey.find(owner, key);
    }

    /** Returns the status of a transfer that starts in its regions and runs off the end of one; otherwise null. */
    final @Nullable Status overrun(long peer, long local, int localKey, long remote, int remoteKey, long bytes) {
        LocalMemory here = findLocal(localKey);
        if (here != null && here.covers(local, 1) && !here.covers(local, bytes)) {
            return Status.LOCAL_PROTECTION;
        }
        RemoteMemory there = findRemote(peer, remoteKey);
        return there != null && there.covers(remote, 1) && !there.covers(remote, bytes) ? Status.REMOTE_ACCESS : null;
    }

    /** Tells whether an address lies in a mapped file that has this lkey, so that a put from it must not go inline. */
    final boolean isInFile(int key, long address) {
        LocalMemory memory = hasHadFiles ? findLocal(key) : null;
        return memory != null && memory.mayShrink() && memory.covers(address, 1);
    }

    /** For a device that wraps another: {@link Registration#suspend} on a region of the wrapped one. */
    protected static Runnable suspend(Region wrapped) {
        return wrapped instanceof RegisteredRegion region ? region.suspend() : () -> {};
    }

    /** For an owner that closes a region without waiting for those who have its keys: {@link Registration#guardKeys}. */
    public static void guardKeys(Region region, BooleanSupplier inUse) {
        if (region instanceof RegisteredRegion registered) {
            registered.registration.guardKeys(inUse);
        }
    }

    /** Returns what {@link #registerMemory} made for a region of a device of this class. */
    protected static Registration registrationOf(Region own) {
        return ((RegisteredRegion) own).registration;
    }

    /** Returns what {@link #importMemory} made for a region that a device of this class has imported. */
    protected static Import importOf(RemoteRegion own) {
        return ((ImportedRegion) own).imported;
    }

    @Override
    public final Region allocate(long bytes) {
        SharedMemory memory = SharedMemory.allocate(bytes);
        try {
            return registerShared(memory, 0, bytes, Access.ALL, true);
        } catch (RuntimeException e) {
            memory.close();
            throw e;
        }
    }

    @Override
    public final Region register(SharedMemory memory, long offset, long bytes, Set<Access> rights) {
        return registerShared(memory, offset, bytes, rights, false);
    }

    /** Throws unless a device could register the memory with these rights. */
    public static void checkRegistrable(MemorySegment memory, Set<Access> rights) {
        if (!memory.isNative()) {
            throw new IllegalArgumentException("Cannot register a Java array, which the collector may move."
                    + " Use an Arena's segment, a direct ByteBuffer or Device.allocate.");
        }
        if (!memory.scope().isAlive()) {
            throw new IllegalStateException("Cannot register memory whose arena is closed");
        }
        if (Arenas.isConfined(memory)) {
            throw new IllegalArgumentException("Cannot register memory of a confined arena, which could be freed under"
                    + " a transfer without notice. Use Arena.ofShared() in place of Arena.ofConfined().");
        }
        if (memory.isReadOnly() && (rights.contains(Access.WRITE) || rights.contains(Access.ATOMIC))) {
            throw new IllegalArgumentException("Cannot give " + rights + " on read-only memory. Give only READ.");
        }
    }

    @Override
    public final Region register(MemorySegment memory, Set<Access> rights) {
        checkRegistrable(memory, rights);
        return add(new LocalMemory(memory, rights, null, FileBacking.find(memory)), false);
    }

    @Override
    public final Region register(GpuMemory memory, Set<Access> rights) {
        if (!capabilities.gpuMemory()) {
            throw new GdaException(this + " cannot register GPU memory. Use an RDMA provider, or copy it to the host.");
        }
        return add(new LocalMemory(memory, rights), false);
    }

    @Override
    public final RemoteRegion importRegion(byte[] descriptor) {
        WireReader in = Descriptor.REGION.open(dialect(), descriptor);
        RemoteMemory memory = RemoteMemory.read(in);
        return whileOpen(imports, () -> {
            Import imported = importMemory(memory, in);
            int key = imported.key();
            byRemoteKey.add(memory.owner(), key, memory);
            return new ImportedRegion(memory, imported, closed -> {
                byRemoteKey.remove(memory.owner(), key, memory);
                imports.remove(closed);
            });
        });
    }

    @Override
    public final QueuePair createQueuePair(QueuePairOptions options) {
        return whileOpen(queuePairs, () -> newQueuePair(options));
    }

    @Override
    public final synchronized void close() {
        List<Runnable> suspended = new ArrayList<>();
        try {
            regions.forEach(region -> suspended.add(region.suspend()));
        } catch (RuntimeException e) {
            throw Cleanup.after(e, () -> suspended.forEach(Runnable::run));
        }
        if (!lifetime.end()) {
            return;
        }
        Cleanup cleanup = new Cleanup();
        queuePairs.forEach(queuePair -> cleanup.run(queuePair::close));
        imports.forEach(region -> cleanup.run(() -> Arenas.closeEventually(region::close)));
        regions.forEach(region ->
                cleanup.run(() -> Arenas.closeEventually(region::close)).run(region::deregister));
        cleanup.run(this::release).finish();
    }

    @Override
    public final String toString() {
        return provider + " device " + name;
    }

    /** Notes that a queue pair has closed. One that only implements the interface has its device call this. */
    protected final void forget(QueuePair queuePair) {
        queuePairs.remove(queuePair);
    }

    private Region registerShared(SharedMemory memory, long offset, long bytes, Set<Access> rights, boolean owned) {
        MemorySegment part = memory.segment().asSlice(offset, bytes);
        if (!part.scope().isAlive()) {
            throw new IllegalStateException("Cannot register shared memory that is closed");
        }
        checkRegistrable(part, rights);
        return add(new LocalMemory(part, rights, memory, FileBacking.find(part)), owned);
    }

    private Region add(LocalMemory memory, boolean owned) {
        RegisteredRegion region;
        try {
            if (memory.rights().contains(Access.RELAXED) && memory.rights().contains(Access.ATOMIC)) {
                throw new IllegalArgumentException("A signal must not overtake its data, so RELAXED cannot go with"
                        + " ATOMIC. Register the memory twice, once with each.");
            }
            region = whileOpen(regions, () -> {
                Registration registration = registerMemory(memory);
                int key = registration.key();
                if (memory.mayShrink()) {
                    hasHadFiles = true;
                }
                byLocalKey.add(RegionTable.LOCAL, key, memory);
                return new RegisteredRegion(instance, dialect(), memory, registration, owned, closed -> {
                    byLocalKey.remove(RegionTable.LOCAL, key, memory);
                    regions.remove(closed);
                });
            });
        } catch (RuntimeException e) {
            throw Cleanup.after(e, memory::end);
        }
        region.closeWithArena();
        return region;
    }

    private <T> T whileOpen(Set<T> open, Supplier<T> maker) {
        return lifetime.get(() -> {
            T made = maker.get();
            open.add(made);
            return made;
        });
    }
}
