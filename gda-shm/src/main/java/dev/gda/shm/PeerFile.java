package dev.gda.shm;

import dev.gda.api.Status;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Ticket;
import dev.gda.api.wire.WireReader;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The file behind a peer's region. It is read and not mapped, since a mapping would take a fault on each first touch,
 * and a signal if the file shrank. Thread-safe.
 */
final class PeerFile {
    private static final MemorySegment PREAD = Libc.function("pread");

    private final Ticket.Grant grant;
    private final int descriptor;
    private final long addressOfStart;

    /** The import and each read hold the descriptor, so that its number is not reused under a read. */
    private final AtomicInteger holders = new AtomicInteger(1);

    private PeerFile(Ticket.Grant grant, long addressOfStart) {
        this.grant = grant;
        this.descriptor = grant.descriptors().getFirst();
        this.addressOfStart = addressOfStart;
    }

    static PeerFile open(WireReader in, long address, Duration limit) {
        Ticket ticket = Ticket.read(in);
        long offset = in.getLong(0, address);
        Ticket.Grant grant = ticket.redeem("the peer's file", limit);
        if (grant.descriptors().size() != 1) {
            grant.close();
            throw in.damaged("it does not match the file that it names");
        }
        return new PeerFile(grant, address - offset);
    }

    /** Reads what the peer has at {@code address}. {@code state} is the caller's, for {@link Libc#invoke}. */
    void read(long localAddress, long address, long bytes, MemorySegment state) {
        if (holders.getAndUpdate(count -> count == 0 ? 0 : count + 1) == 0) {
            throw new Refusal(Status.REMOTE_ACCESS, "the import was closed");
        }
        try {
            for (long done = 0; done < bytes; ) {
                long offset = address - addressOfStart + done;
                long read = Libc.invoke(PREAD, state, descriptor, localAddress + done, bytes - done, offset, 0, 0);
                if (read > 0) {
                    done += read;
                } else if (read == 0) {
                    throw new Refusal(Status.REMOTE_ACCESS, "the file has been cut short since it was mapped");
                } else if (Libc.errno(state) != Libc.EINTR) {
                    throw new Refusal(
                            Status.REMOTE_OPERATION, "reading the file failed: " + Libc.describe(Libc.errno(state)));
                }
            }
        } finally {
            drop();
        }
    }

    void drop() {
        if (holders.decrementAndGet() == 0) {
            grant.close();
        }
    }
}
