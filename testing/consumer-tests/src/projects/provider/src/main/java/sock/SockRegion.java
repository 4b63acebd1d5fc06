package sock;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Access;
import dev.gda.api.Region;
import dev.gda.api.base.RegionTable;
import dev.gda.api.spi.GpuCopier;
import dev.gda.api.wire.Descriptor;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Set;
import java.util.function.Consumer;

/**
 * Host memory is reached only through its segment, which throws once its arena has closed. A provider for real use must
 * also survive a mapped file that shrinks, as the base classes' {@code LocalMemory} does.
 */
final class SockRegion implements Region {
    private static final VarHandle WORD = JAVA_LONG.varHandle().withInvokeExactBehavior();

    private final long address;
    private final long size;
    private final Set<Access> rights;
    private final MemorySegment host;
    private final GpuCopier.Window gpu;
    private final RegionTable<SockRegion> table;
    private final Consumer<SockRegion> release;
    private final int key;
    private volatile boolean closed;

    /** One of {@code host} and {@code gpu} is null. If {@code release} throws, the region stays open. */
    SockRegion(
            long address,
            long size,
            Set<Access> rights,
            MemorySegment host,
            GpuCopier.Window gpu,
            RegionTable<SockRegion> table,
            Consumer<SockRegion> release) {
        this.address = address;
        this.size = size;
        this.rights = Set.copyOf(rights);
        this.host = host;
        this.gpu = gpu;
        this.table = table;
        this.release = release;
        key = table.add(RegionTable.LOCAL, this);
    }

    boolean covers(long start, long bytes) {
        return start >= address && bytes >= 0 && bytes <= size - (start - address);
    }

    boolean isWritable() {
        return host == null || !host.isReadOnly();
    }

    /** Copies between the memory and a packet's data. Returns false if the memory is gone. */
    synchronized boolean copy(boolean in, long start, Packet packet, long bytes) {
        try {
            requireOpen();
            if (host == null && in) {
                gpu.write(start - address, packet.memory.asSlice(Packet.HEADER, bytes));
            } else if (host == null) {
                gpu.read(start - address, packet.memory.asSlice(Packet.HEADER, bytes));
            } else if (in) {
                // A thread that sees these bytes must also see those of earlier puts.
                VarHandle.releaseFence();
                MemorySegment.copy(packet.memory, Packet.HEADER, host, start - address, bytes);
            } else {
                MemorySegment.copy(host, start - address, packet.memory, Packet.HEADER, bytes);
            }
            return true;
        } catch (RuntimeException gone) {
            return false;
        }
    }

    /** Leaves the old value in the packet. Returns false if the memory is gone. */
    synchronized boolean atomic(boolean add, long word, Packet packet) {
        long value = packet.get(Packet.VALUE);
        long expected = packet.get(Packet.EXPECTED);
        if (host == null) {
            boolean read = copy(false, word, packet, Long.BYTES);
            long old = packet.memory.get(JAVA_LONG, Packet.HEADER);
            packet.set(Packet.VALUE, old).memory.set(JAVA_LONG, Packet.HEADER, add ? old + value : value);
            return read && ((!add && old != expected) || copy(true, word, packet, Long.BYTES));
        }
        try {
            requireOpen();
            long old = add
                    ? (long) WORD.getAndAdd(host, word - address, value)
                    : (long) WORD.compareAndExchange(host, word - address, expected, value);
            packet.set(Packet.VALUE, old);
            return true;
        } catch (IllegalStateException gone) {
            return false;
        }
    }

    @Override
    public long address() {
        return address;
    }

    @Override
    public long size() {
        return size;
    }

    @Override
    public int key() {
        requireOpen();
        return key;
    }

    @Override
    public Set<Access> rights() {
        return rights;
    }

    @Override
    public MemorySegment segment() {
        requireOpen();
        if (host == null) {
            throw new IllegalStateException("This region is GPU memory");
        }
        return host;
    }

    @Override
    public byte[] descriptor() {
        WireWriter out = new WireWriter().putLong(address).putLong(size).putInt(key());
        for (Access right : Access.values()) {
            out.putBoolean(rights.contains(right));
        }
        return Descriptor.REGION.seal(Packet.PROVIDER, out);
    }

    @Override
    public synchronized void close() {
        if (!closed) {
            release.accept(this);
            closed = true;
            table.remove(RegionTable.LOCAL, key, this);
        }
    }

    private void requireOpen() {
        if (closed || (host != null && !host.scope().isAlive())) {
            throw new IllegalStateException("This region is closed");
        }
    }
}
