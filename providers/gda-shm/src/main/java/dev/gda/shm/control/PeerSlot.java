package dev.gda.shm.control;

import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Arenas;
import dev.gda.api.os.FileStatus;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Mapping;
import dev.gda.api.os.Ticket;
import dev.gda.api.wire.WireReader;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;

/** A read-only slot of a peer's control area. The peer wrote its contents, so they are checked before use. */
public final class PeerSlot {
    private static final ImportCache<Slab> SLABS = new ImportCache<>(Slab::close);

    public final MemorySegment memory;
    public final PeerMonitor.Lifeline lifeline;
    private final ImportCache<Slab>.Entry slab;

    private PeerSlot(ImportCache<Slab>.Entry slab, long offset, long bytes) {
        this.slab = slab;
        this.memory = slab.value().mapping.segment().asSlice(offset, bytes);
        this.lifeline = slab.value().lifeline;
    }

    /** Reads a slot's description. {@code what} names it in errors, and {@code limit} bounds the wait for its owner. */
    public static PeerSlot open(WireReader in, long bytes, String what, Duration limit) {
        Ticket ticket = Ticket.read(in);
        long offset = in.getLong(0, Long.MAX_VALUE);
        ImportCache<Slab>.Entry slab =
                SLABS.hold(List.of(ticket.server(), ticket.token()), () -> map(in, ticket.redeem(what, limit)));
        if (offset % Long.BYTES != 0 || offset > slab.value().mapping.segment().byteSize() - bytes) {
            slab.drop();
            throw in.damaged("it holds an impossible offset");
        }
        return new PeerSlot(slab, offset, bytes);
    }

    /** Returns the owner's process id, or 0 if this PID namespace cannot see it. */
    public int process() {
        return slab.value().process;
    }

    /** Call it once. */
    public void close() {
        slab.drop();
    }

    private static Slab map(WireReader in, Ticket.Grant grant) {
        try (grant) {
            if (grant.descriptors().size() != 2) {
                throw in.damaged("its ticket is for something else");
            }
            int file = grant.descriptors().getFirst();
            Mapping mapping = new Mapping(file, 0, FileStatus.sizeOnce(file), false);
            try {
                // A peer in this process cannot die alone.
                PeerMonitor.Lifeline lifeline = grant.process() == Libc.call("getpid")
                        ? PeerMonitor.NEVER_CUT
                        : PeerMonitor.watch(grant.descriptors().getLast());
                return new Slab(mapping, lifeline, grant.process());
            } catch (RuntimeException e) {
                throw Cleanup.after(e, mapping::close);
            }
        }
    }

    private record Slab(Mapping mapping, PeerMonitor.Lifeline lifeline, int process) {
        void close() {
            PeerMonitor.forget(lifeline);
            Arenas.closeEventually(mapping::close); // a message handler may have passed its payload to I/O
        }
    }
}
