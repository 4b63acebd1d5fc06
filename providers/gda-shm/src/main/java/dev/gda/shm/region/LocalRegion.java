package dev.gda.shm.region;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.PieceList;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.RegionTable;
import dev.gda.api.base.Registration;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Memmove;
import dev.gda.api.os.MemoryFile;
import dev.gda.api.os.Ticket;
import dev.gda.api.spi.GpuSharing;
import dev.gda.api.wire.WireWriter;
import dev.gda.shm.control.ControlArea;
import dev.gda.shm.control.SharedWords;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Memory that is registered with this device. Peers learn nothing of it until it is first described, so memory that is
 * only the local side of transfers is cheap to register.
 */
public final class LocalRegion extends MemoryRange implements Registration {
    // The states that peers see. While it is suspended they may read, and their writes wait.
    static final long DEREGISTERED = 0;
    static final long REGISTERED = 1;
    static final long SUSPENDED = 2;

    private static final MemorySegment ZEROS = Arena.global().allocate(4096).asReadOnly();

    /** This process's regions that are not mapped for peers, by their secrets. */
    static final Map<UUID, LocalRegion> BY_SECRET = new ConcurrentHashMap<>();

    public final LocalMemory memory;

    /** The host memory, if plain loads and stores are safe on it. They throw once it is freed. */
    public final @Nullable MemorySegment plain;

    public final GpuSharing.@Nullable Shared gpu;
    public final boolean writable;

    private final RegionContext context;
    private final RegionTable<LocalRegion> table;
    private final AccessPath path;
    private long state = REGISTERED;
    private ControlArea.@Nullable Slot published;
    private @Nullable Ticket ticket;
    private volatile @Nullable UUID secret;

    /** It adds itself to the table. */
    public LocalRegion(RegionContext context, RegionTable<LocalRegion> table, LocalMemory memory) {
        super(memory.address(), memory.size(), memory.rights());
        this.context = context;
        this.table = table;
        this.memory = memory;
        plain = memory.mayShrink() ? null : memory.segment();
        gpu = memory.gpu() == null ? null : context.openGpu(memory.gpu());
        writable = memory.writable();
        path = AccessPath.of(memory);
        key = table.add(RegionTable.LOCAL, this);
    }

    /** Copies out of host memory. */
    public void read(long from, MemorySegment to, long offset, long bytes) {
        if (plain != null) {
            Memmove.copy(plain, from - address, to, offset, bytes);
        } else {
            memory.read(from, to, offset, bytes);
        }
    }

    /** Copies into host memory. */
    public void write(MemorySegment from, long offset, long to, long bytes) {
        if (plain != null) {
            Memmove.copy(from, offset, plain, to - address, bytes);
        } else {
            memory.write(from, offset, to, bytes);
        }
    }

    /** Stores an atomic's result in host memory. */
    public void writeLong(long to, long value) {
        if (plain != null) {
            plain.set(JAVA_LONG, to - address, value);
        } else {
            memory.write(MemorySegment.ofArray(new long[] {value}), 0, to, Long.BYTES);
        }
    }

    /** Zeroes where the pieces from {@code start} up to {@code end} go, counted from the address {@code base}. */
    public void wipe(long base, PieceList pieces, int start, int end) {
        if (gpu != null) {
            gpu.zeroPieces(base - address, pieces, start, end);
            return;
        }
        for (int at = start; at < end; at++) {
            for (long done = 0; done < pieces.length(at); done += ZEROS.byteSize()) {
                write(ZEROS, 0, base + pieces.dest(at) + done, Math.min(ZEROS.byteSize(), pieces.length(at) - done));
            }
        }
    }

    /** Compares in constant time. */
    public boolean hasSecret(long high, long low) {
        UUID own = secret;
        return own != null && ((own.getMostSignificantBits() ^ high) | (own.getLeastSignificantBits() ^ low)) == 0;
    }

    @Override
    public void describe(WireWriter out) {
        if (published == null) {
            published = context.control().allocate(Long.BYTES, Long.BYTES);
            publish(state);
        }
        out.putInt(key).putEnum(path);
        if (path.passesDescriptor()) {
            MemoryFile file = MemoryFile.of(Objects.requireNonNull(memory.segment()));
            if (file == null) {
                throw new IllegalStateException("This region's memory has been freed");
            } else if (ticket == null) {
                ticket = context.server().offer(file.descriptor());
            }
            ticket.write(out);
            out.putLong(address - file.segment().address());
        }
        if (gpu != null) {
            out.putBytes(gpu.describe());
        }
        if (!path.isMapped()) {
            UUID shared = Objects.requireNonNullElseGet(secret, UUID::randomUUID);
            secret = shared;
            BY_SECRET.put(shared, this);
            out.putLong(shared.getMostSignificantBits()).putLong(shared.getLeastSignificantBits());
        }
        Objects.requireNonNull(published).describe(out);
    }

    @Override
    public Runnable suspend() {
        if (path != AccessPath.MAPPING && path != AccessPath.GPU) {
            return () -> {}; // only the agent writes it
        }
        Runnable resume = () -> publish(REGISTERED);
        publish(SUSPENDED);
        try {
            if (published != null) {
                context.writers().awaitNoneIn(key);
            }
            return resume;
        } catch (RuntimeException e) {
            throw Cleanup.after(e, resume);
        }
    }

    @Override
    public void release() {
        table.remove(RegionTable.LOCAL, key, this);
        publish(DEREGISTERED);
        // A reader that sees a byte which the owner stores from here on also sees that the region is gone.
        VarHandle.fullFence();
        if (secret != null) {
            BY_SECRET.remove(secret);
        }
        if (ticket != null) {
            context.server().withdraw(ticket);
        }
        Cleanup cleanup = new Cleanup();
        if (published != null) {
            cleanup.run(published::free);
        }
        if (gpu != null) {
            cleanup.run(gpu::close);
        }
        cleanup.finish();
    }

    private void publish(long newState) {
        state = newState;
        if (published != null) {
            SharedWords.release(published.memory, 0, newState);
        }
    }
}
