package dev.gda.shm.queue;

import dev.gda.api.os.KernelCopy;
import dev.gda.api.os.Libc;
import dev.gda.shm.region.LocalRegion;
import dev.gda.shm.region.PeerFile;
import dev.gda.shm.region.PeerRegion;
import dev.gda.shm.region.RequestError;
import java.lang.foreign.MemorySegment;

/**
 * Has the kernel read a peer's memory that is not mapped here: from its file, or by cross-memory attach. Writes never go
 * this way: a stopped writer could not be kept from landing after deregistration, nor from hitting a stranger who has
 * inherited the process id.
 */
final class KernelGets {
    private static final MemorySegment ADDRESS_SPACE = Libc.memoryAt(0, Long.MAX_VALUE);

    private final DataPath path;
    private final SplitCopier copier;
    private int process;

    /** With a {@code process} of 0 it never tries to attach. */
    KernelGets(DataPath path, SplitCopier copier, int process) {
        this.path = path;
        this.copier = copier;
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
                    ? attach(process, address, localAddress, bytes)
                    : readFile(file, address, localAddress, bytes);
        } finally {
            try {
                path.endRead(from, to, localAddress, bytes); // while held, or a wipe could follow the local close
            } finally {
                to.memory.drop();
            }
        }
        if (to.plain == null && !to.memory.isPresent(localAddress, bytes)) {
            throw RequestError.localMemoryGone();
        } else if (!whole && file == null) {
            process = 0; // forbidden by Yama, a sandbox or another user id; or the peer is gone
        }
        return whole;
    }

    private boolean attach(int owner, long address, long localAddress, long bytes) {
        return bytes < SplitCopier.SHORTEST // which allocates nothing
                ? KernelCopy.fromProcess(owner, address, ADDRESS_SPACE, localAddress, bytes)
                : copier.copy(
                        bytes,
                        bytes,
                        (at, part) ->
                                KernelCopy.fromProcess(owner, address + at, ADDRESS_SPACE, localAddress + at, part));
    }

    private boolean readFile(PeerFile file, long address, long localAddress, long bytes) {
        file.hold();
        try {
            boolean whole = bytes < SplitCopier.SHORTEST
                    ? file.read(address, localAddress, bytes)
                    : copier.copy(bytes, bytes, (at, part) -> file.read(address + at, localAddress + at, part));
            file.requireReaches(address + bytes);
            return whole;
        } finally {
            file.drop();
        }
    }
}
