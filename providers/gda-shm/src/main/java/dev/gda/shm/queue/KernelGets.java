package dev.gda.shm.queue;

import dev.gda.api.Status;
import dev.gda.api.os.FileStatus;
import dev.gda.shm.region.LocalRegion;
import dev.gda.shm.region.PeerFile;
import dev.gda.shm.region.PeerRegion;
import dev.gda.shm.region.RequestError;

/**
 * Has the kernel read a peer's memory that is not mapped here: from its file, or by cross-memory attach. Writes never go
 * this way: a stopped writer could not be kept from landing after deregistration, nor from hitting a stranger who has
 * inherited the process id.
 */
final class KernelGets {
    private final DataPath path;
    private final ParallelReader reader;
    private int process;

    /** With a {@code process} of 0 it never tries to attach. */
    KernelGets(DataPath path, ParallelReader reader, int process) {
        this.path = path;
        this.reader = reader;
        this.process = process;
    }

    /** Returns the process to attach to for a region, or 0. */
    int processOf(PeerRegion region) {
        return region.mayAttach ? process : 0;
    }

    /** Returns false if the owner's agent must be asked instead. */
    boolean tryGet(LocalRegion to, long localAddress, PeerRegion from, long address, long bytes) {
        PeerFile file = from.file;
        if ((file == null && (process == 0 || !from.mayAttach)) || !path.beginRead(from)) {
            return false;
        }
        boolean whole;
        to.memory.hold();
        try {
            whole = file == null
                    ? reader.read(false, process, address, localAddress, bytes)
                    : readFile(file, address, localAddress, bytes);
        } finally {
            to.memory.drop();
        }
        path.endRead(from, to, localAddress, bytes);
        if (to.plain == null && !to.memory.isPresent(localAddress, bytes)) {
            throw RequestError.localMemoryGone();
        } else if (!whole && file == null) {
            process = 0; // forbidden by Yama, a sandbox or another user id; or the peer is gone
        }
        return whole;
    }

    private boolean readFile(PeerFile file, long address, long localAddress, long bytes) {
        int descriptor = file.hold();
        try {
            boolean whole = reader.read(true, descriptor, file.offsetOf(address), localAddress, bytes);
            // Even after a whole read: one that races with a truncation can copy the zeros that this leaves in a page.
            if (FileStatus.size(descriptor) < file.offsetOf(address) + bytes) {
                throw new RequestError(Status.REMOTE_ACCESS, "the file has been cut short since it was mapped");
            }
            return whole;
        } finally {
            file.drop();
        }
    }
}
