package dev.gda.shm.control;

import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.DescriptorServer;
import dev.gda.api.os.MemoryFile;
import dev.gda.api.os.Pipe;
import dev.gda.api.os.Ticket;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * The shared memory in which a device publishes what its peers need to see: which regions are registered, the state of
 * its queue pairs, and their messages. Only the owner writes here, and peers map it read-only.
 *
 * <p>Slots are cut from sparse slabs and never reused, so a peer that looks late still sees a slot's last state. The
 * owner frees a slab with its last slot. Thread-safe.
 */
public final class ControlArea implements AutoCloseable {
    private static final long SMALLEST_SLAB = 16 << 20;

    private final DescriptorServer server;

    /** Peers watch its reading end, which hangs up when this process dies. */
    private final Pipe lifeline = Pipe.open();

    private @Nullable Slab current;
    private boolean hasRolledOver;
    private long liveBytes;

    public ControlArea(DescriptorServer server) {
        this.server = server;
    }

    /** Returns zeroed memory. */
    public synchronized Slot allocate(long bytes, long alignment) {
        Slab slab = current;
        if (slab == null || slab.used + alignment + bytes > slab.file.segment().byteSize()) {
            Slab full = slab;
            // Growing with the live slots keeps the slabs few, and each costs a descriptor and mappings.
            slab = new Slab(Math.max(SMALLEST_SLAB, 2 * liveBytes));
            current = slab;
            if (full != null) {
                hasRolledOver = true;
                full.drop();
            }
        }
        long offset = Math.ceilDiv(slab.used, alignment) * alignment;
        slab.used = offset + bytes;
        slab.holders++;
        liveBytes += bytes;
        return new Slot(slab, offset, bytes);
    }

    @Override
    public synchronized void close() {
        Cleanup cleanup = new Cleanup();
        if (current != null) {
            cleanup.run(current::drop);
            current = null;
        }
        cleanup.run(lifeline::close).finish();
    }

    /** A piece of a slab. */
    public final class Slot {
        public final MemorySegment memory;
        private final Slab slab;
        private final long offset;

        private Slot(Slab slab, long offset, long bytes) {
            this.slab = slab;
            this.offset = offset;
            this.memory = slab.file.segment().asSlice(offset, bytes);
        }

        /** Writes what {@link PeerSlot#open} reads. */
        public void describe(WireWriter out) {
            slab.ticket.write(out);
            out.putLong(offset);
        }

        public void free() {
            synchronized (ControlArea.this) {
                liveBytes -= memory.byteSize();
                slab.drop();
                // Long-lived slots keep the first slab, so an idle later one would be more than the device began with.
                if (hasRolledOver && slab.equals(current) && slab.holders == 1) {
                    current = null;
                    slab.drop();
                }
            }
        }
    }

    private final class Slab {
        final MemoryFile file;
        final Ticket ticket;
        long used;
        int holders = 1; // the control area itself, while this is the current slab

        Slab(long bytes) {
            file = MemoryFile.create(bytes);
            ticket = server.offer(file.descriptor(), lifeline.reader());
        }

        void drop() {
            if (--holders == 0) {
                server.withdraw(ticket);
                file.close();
            }
        }
    }
}
