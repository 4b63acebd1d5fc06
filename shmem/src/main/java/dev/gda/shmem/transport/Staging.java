package dev.gda.shmem.transport;

import dev.gda.api.Access;
import dev.gda.api.SharedMemory;
import dev.gda.api.os.Memmove;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.LocalRegions;
import dev.gda.job.fabric.Rail;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Registered memory that stands in for the caller's where a NIC cannot reach that. It is handed out from the front, and
 * starts again once all posts that use it have completed.
 */
final class Staging implements AutoCloseable {
    /** The most that one reservation takes. */
    static final long PIECE = 256 << 10;

    static final int ALL_PES = -1;

    private static final long BYTES = 4 * PIECE;
    private static final int MAX_ARRIVALS = 1024;
    private static final long ALIGNMENT = 64;

    private final SharedMemory memory;
    private final LocalRegions registered;
    private final Arrival[] arrivals = new Arrival[MAX_ARRIVALS];
    private int arrivalCount;
    private long used;
    private volatile boolean awaitsArrivals;

    Staging(Fabric fabric) {
        SharedMemory shared = SharedMemory.allocate(BYTES);
        try {
            registered = fabric.setup().register(device -> device.register(shared, 0, BYTES, Access.NONE));
        } catch (RuntimeException e) {
            shared.close();
            throw e;
        }
        memory = shared;
        for (int i = 0; i < arrivals.length; i++) {
            arrivals[i] = new Arrival();
        }
    }

    MemorySegment segment() {
        return memory.segment();
    }

    int key(Rail rail) {
        return registered.key(rail);
    }

    boolean hasRoom(long bytes) {
        return used + bytes <= BYTES && arrivalCount < MAX_ARRIVALS;
    }

    long reserve(long bytes) {
        long offset = used;
        used += (bytes + ALIGNMENT - 1) & -ALIGNMENT;
        return offset;
    }

    /** Notes that what a PE sends to {@code staged} belongs in {@code dest}, once it has come. */
    void expect(int pe, long staged, MemorySegment dest, long destOffset, long bytes, boolean awaited) {
        Arrival arrival = arrivals[arrivalCount++];
        arrival.pe = pe;
        arrival.staged = staged;
        arrival.dest = dest;
        arrival.destOffset = destOffset;
        arrival.bytes = bytes;
        arrival.awaited = awaited;
        if (!awaitsArrivals) {
            awaitsArrivals = true;
        }
    }

    /** Returns whether {@link #deliver} may have anything to hand over. Any thread may ask. */
    boolean awaitsArrivals() {
        return awaitsArrivals;
    }

    /** Drops what the present call was to wait for. Those of earlier calls have been handed over or dropped. */
    void forgetAwaited() {
        for (int i = 0; i < arrivalCount; i++) {
            if (arrivals[i].awaited) {
                arrivals[i].dest = null;
            }
        }
    }

    /** Hands over what has come from one PE, or from {@link #ALL_PES}, which also frees all room. */
    void deliver(int pe) {
        for (int i = 0; i < arrivalCount; i++) {
            Arrival arrival = arrivals[i];
            MemorySegment dest = arrival.dest;
            if (dest != null && (pe == ALL_PES || pe == arrival.pe)) {
                arrival.dest = null; // first, so that a freed destination throws only once
                Memmove.copy(segment(), arrival.staged, dest, arrival.destOffset, arrival.bytes);
            }
        }
        if (pe == ALL_PES) {
            arrivalCount = 0;
            used = 0;
            if (awaitsArrivals) {
                awaitsArrivals = false;
            }
        }
    }

    @Override
    public void close() {
        memory.close();
    }

    private static final class Arrival {
        int pe;
        long staged;

        @Nullable
        MemorySegment dest;

        long destOffset;
        long bytes;
        boolean awaited;
    }
}
