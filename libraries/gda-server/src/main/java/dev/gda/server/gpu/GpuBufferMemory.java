package dev.gda.server.gpu;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.PieceList;
import dev.gda.api.Region;
import dev.gda.api.Settings;
import dev.gda.api.base.GpuRegistrar;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.spi.GpuCopier;
import dev.gda.api.spi.GpuDirect;
import dev.gda.api.spi.GpuSharing;
import dev.gda.gpu.GpuBuffer;
import dev.gda.server.memory.BufferName;
import dev.gda.server.memory.BufferTable;
import dev.gda.server.memory.ServedMemory;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.ToIntBiFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** GPU memory behind a local buffer. It keeps the allocation, so the user's close of that cannot free it under a transfer. */
public final class GpuBufferMemory extends ServedMemory {
    private static final GpuDirect DRIVER = load(GpuDirect.class);
    private static final GpuSharing COPIER = load(GpuSharing.class);

    private final GpuBuffer buffer;
    private final GpuRegistrar registrar;
    private final GpuCopier.Window window;
    private final boolean holdsWrites;
    private final Map<Device, LoopBackRead> flushes = new HashMap<>();
    private final ToIntBiFunction<Device, String> closeness;
    private final Map<List<Device>, Long> nearest = new ConcurrentHashMap<>();
    private final Set<Device> unreachable = new HashSet<>();

    /** {@code closeness} is larger the nearer a device is to the GPU at a PCI address. */
    public GpuBufferMemory(
            BufferTable<ServedMemory> table,
            GpuBuffer buffer,
            Set<Access> rights,
            Settings settings,
            GpuRegistrar registrar,
            ToIntBiFunction<Device, String> closeness) {
        super(table, buffer.size(), rights, BufferName.Kind.GPU);
        this.holdsWrites = size > 0 && !DRIVER.ordersWrites(buffer.memory(), settings);
        // Now, since that loads the kernel for lists, which cannot be done while a transfer holds a stream.
        this.window = COPIER.open(buffer.memory());
        this.buffer = buffer.retain();
        this.closeness = closeness;
        this.registrar = registrar;
    }

    public static GpuRegistrar newRegistrar() {
        return new GpuRegistrar(DRIVER);
    }

    @Override
    public MemorySegment segment() {
        throw new IllegalStateException("This buffer is GPU memory, which the CPU cannot read. Copy it to the host.");
    }

    @Override
    public GpuCopier.Window open() {
        return new GpuCopier.Window() {
            @Override
            public void read(long offset, MemorySegment into) {
                window.read(offset, into);
            }

            @Override
            public void write(long offset, MemorySegment from) {
                window.write(offset, from);
            }

            @Override
            public void copyPieces(
                    boolean writes, long offset, MemorySegment host, PieceList pieces, int start, int end) {
                window.copyPieces(writes, offset, host, pieces, start, end);
            }
        };
    }

    @Override
    public long nearest(List<Device> devices) {
        return devices.size() == 1 || size == 0 ? -1 : nearest.computeIfAbsent(devices, this::findNearest);
    }

    @Override
    protected @Nullable Region register(Device device, Set<Access> given) {
        if (size == 0 || !device.capabilities().gpuMemory() || unreachable.contains(device)) {
            return null;
        }
        boolean isNic = !device.capabilities().copiesWithinHost();
        if (isNic && holdsWrites && given.contains(Access.WRITE) && !given.contains(Access.READ)) {
            return null; // a peer could not push its writes home
        }
        GpuRegistrar.Outcome outcome = registrar.register(device, buffer.memory(), given);
        if (outcome.region() == null) {
            unreachable.add(device);
            LoggerFactory.getLogger(GpuBufferMemory.class)
                    .warn(
                            "GPU memory goes through host memory on {}, which is slow, since {}",
                            device,
                            outcome.obstacle());
        }
        return outcome.region();
    }

    @Override
    public boolean holdsWrites() {
        return holdsWrites;
    }

    @Override
    public synchronized void flush(Device nic) {
        requireOpen();
        LoopBackRead read = flushes.computeIfAbsent(nic, _ -> new LoopBackRead(nic, firstByteOn(nic)));
        try {
            read.run();
        } catch (RuntimeException e) {
            flushes.remove(nic);
            throw Cleanup.after(e, read::close);
        }
    }

    @Override
    protected void deregister() {
        super.deregister();
        flushes.values().forEach(LoopBackRead::close);
        flushes.clear();
    }

    @Override
    protected long address() {
        return buffer.address();
    }

    @Override
    protected void recycle() {
        new Cleanup().run(window::close).run(buffer::close).finish();
    }

    private static <T> T load(Class<T> service) {
        return ServiceLoader.load(service, GpuBufferMemory.class.getClassLoader())
                .findFirst()
                .orElseThrow();
    }

    private Region firstByteOn(Device nic) {
        return DRIVER.withDmaBuf(buffer.slice(0, 1).memory(), memory -> nic.register(memory, Set.of(Access.READ)));
    }

    private long findNearest(List<Device> devices) {
        String gpu = DRIVER.pciAddress(buffer.memory());
        int[] near = devices.stream()
                .mapToInt(device -> closeness.applyAsInt(device, gpu))
                .toArray();
        int best = IntStream.of(near).max().orElseThrow();
        long bits = IntStream.range(0, near.length)
                .filter(device -> near[device] == best)
                .mapToLong(device -> 1L << device)
                .sum();
        return Long.bitCount(bits) == near.length ? -1 : bits;
    }
}
