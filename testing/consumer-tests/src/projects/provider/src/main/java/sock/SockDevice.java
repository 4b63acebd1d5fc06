package sock;

import dev.gda.api.Access;
import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.SharedMemory;
import dev.gda.api.base.RegionTable;
import dev.gda.api.spi.GpuCopier;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

final class SockDevice implements Device {
    private static final int INLINE_LIMIT = 64;

    private final String name;
    private final Capabilities capabilities;
    private final Duration timeout;
    private final List<GpuCopier> copiers = ServiceLoader.load(GpuCopier.class).stream()
            .map(ServiceLoader.Provider::get)
            .toList();
    private final RegionTable<SockRegion> table = new RegionTable<>();
    private final Set<Region> regions = ConcurrentHashMap.newKeySet();
    private final Set<QueuePair> queuePairs = ConcurrentHashMap.newKeySet();
    private volatile boolean closed;

    SockDevice(String name, int packet, Duration timeout) {
        this.name = name;
        this.timeout = timeout;
        capabilities =
                Capabilities.of(INLINE_LIMIT, packet, Capabilities.Atomics.CPU).withGpuMemory(!copiers.isEmpty());
    }

    @Override
    public String provider() {
        return Packet.PROVIDER;
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public Capabilities capabilities() {
        return capabilities;
    }

    @Override
    public Region allocate(long bytes) {
        requireOpen();
        SharedMemory memory = SharedMemory.allocate(bytes);
        return add(memory.segment().address(), bytes, Access.ALL, memory.segment(), null, memory::close);
    }

    @Override
    public Region register(SharedMemory memory, long offset, long bytes, Set<Access> rights) {
        return register(memory.segment().asSlice(offset, bytes), rights);
    }

    @Override
    public Region register(MemorySegment memory, Set<Access> rights) {
        if (!memory.scope().isAlive()) {
            throw new IllegalStateException("Cannot register memory whose arena is closed");
        }
        boolean written = rights.contains(Access.WRITE) || rights.contains(Access.ATOMIC);
        if (!memory.isNative() || !memory.isAccessibleBy(new Thread()) || (written && memory.isReadOnly())) {
            throw new IllegalArgumentException("Register native memory that any thread may use as the rights say");
        }
        return add(memory.address(), memory.byteSize(), rights, memory, null, () -> {});
    }

    @Override
    public Region register(GpuMemory memory, Set<Access> rights) {
        GpuCopier.Window window = copiers.stream()
                .filter(copier -> copier.serves(memory.kind()))
                .findFirst()
                .orElseThrow(() -> new GdaException("Registering GPU memory needs gda-gpu"))
                .open(memory);
        return add(memory.address(), memory.size(), rights, null, window, window::close);
    }

    @Override
    public RemoteRegion importRegion(byte[] descriptor) {
        requireOpen();
        return new SockRemoteRegion(descriptor, () -> closed);
    }

    @Override
    public synchronized QueuePair createQueuePair(QueuePairOptions options) {
        requireOpen();
        QueuePair queuePair = new SockQueuePair(capabilities, options, timeout, table, queuePairs::remove);
        queuePairs.add(queuePair);
        return queuePair;
    }

    @Override
    public synchronized void close() {
        closed = true;
        queuePairs.forEach(QueuePair::close);
        regions.forEach(Region::close);
    }

    private synchronized Region add(
            long address, long size, Set<Access> rights, MemorySegment host, GpuCopier.Window gpu, Runnable free) {
        if (closed) {
            free.run();
        }
        requireOpen();
        Region region = new SockRegion(address, size, rights, host, gpu, table, released -> {
            free.run();
            regions.remove(released);
        });
        regions.add(region);
        return region;
    }

    private void requireOpen() {
        if (closed) {
            throw new IllegalStateException("Device " + name + " is closed");
        }
    }
}
