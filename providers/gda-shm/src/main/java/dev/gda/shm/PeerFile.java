package dev.gda.shm;

import dev.gda.api.Status;
import dev.gda.api.os.Ticket;
import dev.gda.api.wire.WireReader;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The file behind a peer's region. It is read and not mapped, since a mapping would take a fault on each first touch,
 * and a signal if the file shrank. Thread-safe.
 */
final class PeerFile {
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

    long offsetOf(long address) {
        return address - addressOfStart;
    }

    /** Returns the descriptor, which stays open until {@link #drop}. */
    int hold() {
        if (holders.getAndUpdate(count -> count == 0 ? 0 : count + 1) == 0) {
            throw new Refusal(Status.REMOTE_ACCESS, "the import was closed");
        }
        return descriptor;
    }

    void drop() {
        if (holders.decrementAndGet() == 0) {
            grant.close();
        }
    }
}
