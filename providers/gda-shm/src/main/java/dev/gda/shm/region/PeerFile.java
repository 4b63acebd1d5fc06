package dev.gda.shm.region;

import dev.gda.api.Status;
import dev.gda.api.os.Libc;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The file behind a peer's region. It is read and not mapped, since a mapping would take a fault on each first touch,
 * and a signal if the file shrank. Thread-safe.
 */
public final class PeerFile {
    private final int descriptor;
    private final long addressOfStart;

    /** The imports together, and each read, hold the descriptor, so that its number is not reused under a read. */
    private final AtomicInteger holders = new AtomicInteger(1);

    /** Takes the descriptor over. */
    PeerFile(int descriptor, long addressOfStart) {
        this.descriptor = descriptor;
        this.addressOfStart = addressOfStart;
    }

    public long offsetOf(long address) {
        return address - addressOfStart;
    }

    /** Returns the descriptor, which stays open until {@link #drop}. */
    public int hold() {
        if (holders.getAndUpdate(count -> count == 0 ? 0 : count + 1) == 0) {
            throw new RequestError(Status.REMOTE_ACCESS, "the import was closed");
        }
        return descriptor;
    }

    public void drop() {
        if (holders.decrementAndGet() == 0) {
            Libc.call("close", descriptor);
        }
    }
}
