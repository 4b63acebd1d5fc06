package dev.gda.shm;

import dev.gda.api.Status;
import dev.gda.api.os.Libc;
import org.jspecify.annotations.Nullable;

/**
 * Has the kernel read a peer's memory that is not mapped here: from its file, or by cross-memory attach. Writes never go
 * this way: a stopped writer could not be kept from landing after deregistration, nor from hitting a stranger who has
 * inherited the process id.
 */
final class Attach {
    private final Route route;
    private final SecondReader second;
    private int process;
    private @Nullable KernelReader reader;

    /** With a {@code process} of 0 it never tries to attach. */
    Attach(Route route, SecondReader second, int process) {
        this.route = route;
        this.second = second;
        this.process = process;
    }

    /** Returns false if the owner must be asked instead. */
    boolean tryGet(LocalRegion to, long localAddress, PeerRegion from, long address, long bytes) {
        PeerFile file = from.file;
        if (file == null && process == 0) {
            return false;
        }
        route.beginRead(from);
        long copied;
        if (file == null) {
            copied = read(false, process, address, to, localAddress, bytes);
        } else {
            int descriptor = file.hold();
            try {
                copied = read(true, descriptor, file.offsetOf(address), to, localAddress, bytes);
            } finally {
                file.drop();
            }
        }
        route.endRead(from);
        if (file != null && copied != bytes) {
            throw copied < 0
                    ? new Refusal(Status.REMOTE_OPERATION, "reading the file failed: " + Libc.describe(copied))
                    : new Refusal(Status.REMOTE_ACCESS, "the file has been cut short since it was mapped");
        }
        if (copied < 0 && copied != -Libc.EFAULT) {
            process = 0; // forbidden by Yama, a sandbox or another user id; or the peer is gone
        }
        return copied == bytes;
    }

    private long read(boolean isFile, int source, long from, LocalRegion to, long localAddress, long bytes) {
        if (reader == null) {
            reader = new KernelReader();
        }
        to.hold();
        try {
            return second.read(reader, isFile, source, from, localAddress, bytes);
        } finally {
            to.drop();
        }
    }
}
