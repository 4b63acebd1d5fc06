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
import dev.gda.api.concurrent.Lifetime;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.MemoryFile;
import dev.gda.api.wire.Descriptor;
import dev.gda.api.wire.WireReader;
import java.lang.foreign.MemorySegment;
import java.security.SecureRandom;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/**
 * What all devices share: argument checks, descriptors, and closing everything in the right order. The hooks may run on
 * several threads at once, but never during or after {@link #release}.
 */
public abstract class AbstractDevice implements Device {
    final Bounds localBounds = new Bounds();
    final Bounds remoteBounds = new Bounds();
    private final String provider;
    private final String name;
    private final Capabilities capabilities;
    private final Settings settings;
    private final Waiter waiter;
    private final long instance = new SecureRandom().nextLong();
    private final Set<QueuePair> queuePairs = ConcurrentHashMap.newKeySet();
    private final Set<RemoteRegion> imports = ConcurrentHashMap.newKeySet();
    private final Set<Region> regions = ConcurrentHashMap.newKeySet();
    private final Lifetime lifetime;

    /** Waits on the device's queue pairs drive {@code driven}. */
    protected AbstractDevice(
            String provider, String name, Capabilities capabilities, Settings settings, Progress... driven) {
        this.provider = provider;
        this.name = name;
        this.lifetime = new Lifetime(provider + " device " + name + " is closed");
        this.capabilities = capabilities;
        this.settings = settings;
        this.waiter = Waiter.watched(settings.get(Settings.TIMEOUT), driven);
    }

    protected abstract Registration registerMemory(LocalMemory memory);

    /** Reads what the peer's {@link Registration#describe} wrote. */
    protected abstract Import importMemory(RemoteMemory memory, WireReader in);

    protected abstract AbstractQueuePair newQueuePair(QueuePairOptions options);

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

    public final Settings settings() {
        return settings;
    }

    public final Waiter waiter() {
        return waiter;
    }

    /** Returns a random number that tells this opening of the device from all others, past ones included. */
    public final long instance() {
        return instance;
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
        if (memory.isReadOnly() && (rights.contains(Access.WRITE) || rights.contains(Access.ATOMIC))) {
            throw new IllegalArgumentException("Cannot give " + rights + " on read-only memory. Give only READ.");
        }
    }

    @Override
    public final Region register(MemorySegment memory, Set<Access> rights) {
        checkRegistrable(memory, rights);
        return add(new LocalMemory(memory.address(), memory.byteSize(), Set.copyOf(rights), memory, null, null), false);
    }

    @Override
    public final Region register(GpuMemory memory, Set<Access> rights) {
        if (!capabilities.gpuMemory()) {
            throw new GdaException(this + " cannot register GPU memory. Use an RDMA provider, or copy it to the host.");
        }
        return add(new LocalMemory(memory.address(), memory.size(), Set.copyOf(rights), null, null, memory), false);
    }

    @Override
    public final RemoteRegion importRegion(byte[] descriptor) {
        WireReader in = Descriptor.REGION.open(dialect(), descriptor);
        RemoteMemory memory = RemoteMemory.read(in);
        return whileOpen(imports, () -> new ImportedRegion(this, memory, importMemory(memory, in)));
    }

    @Override
    public final QueuePair createQueuePair(QueuePairOptions options) {
        return whileOpen(queuePairs, () -> newQueuePair(options));
    }

    @Override
    public final synchronized void close() {
        if (!lifetime.end()) {
            return;
        }
        Cleanup cleanup = new Cleanup();
        queuePairs.forEach(queuePair -> cleanup.run(queuePair::close));
        imports.forEach(region -> cleanup.run(region::close));
        regions.forEach(region -> cleanup.run(region::close));
        cleanup.run(this::release).finish();
    }

    @Override
    public final String toString() {
        return provider + " device " + name;
    }

    final void forget(QueuePair queuePair) {
        queuePairs.remove(queuePair);
    }

    final void forget(RemoteRegion region) {
        imports.remove(region);
    }

    final void forget(Region region) {
        regions.remove(region);
    }

    private Region registerShared(SharedMemory memory, long offset, long bytes, Set<Access> rights, boolean owned) {
        if (!(memory instanceof MemoryFile file)) {
            throw new IllegalArgumentException("Shared memory must come from SharedMemory.allocate or map");
        }
        MemorySegment part = file.segment().asSlice(offset, bytes);
        if (!part.scope().isAlive()) {
            throw new IllegalStateException("Cannot register shared memory that is closed");
        }
        checkRegistrable(part, rights);
        Region region = add(new LocalMemory(part.address(), bytes, Set.copyOf(rights), part, file, null), owned);
        try {
            file.attach(region);
            return region;
        } catch (RuntimeException closedMeanwhile) {
            region.close();
            throw closedMeanwhile;
        }
    }

    private Region add(LocalMemory memory, boolean ownsFile) {
        return whileOpen(regions, () -> new RegisteredRegion(this, memory, registerMemory(memory), ownsFile));
    }

    private <T> T whileOpen(Set<T> open, Supplier<T> maker) {
        return lifetime.get(() -> {
            T made = maker.get();
            open.add(made);
            return made;
        });
    }
}
