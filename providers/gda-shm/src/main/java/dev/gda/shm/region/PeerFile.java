package dev.gda.shm.region;

import dev.gda.api.GdaException;
import dev.gda.api.Status;
import dev.gda.api.os.FileStatus;
import dev.gda.api.os.HostMemory;
import dev.gda.api.os.KernelCopy;
import dev.gda.api.os.Libc;
import dev.gda.api.os.MappedFiles;
import dev.gda.api.os.Mapping;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * The file behind a peer's region. It is read by the kernel, since a mapping takes a fault on each first touch, and holds
 * up the collector while it waits for the disk. One that is read over and over is cached, if it fits, and is then mapped,
 * which is a fifth faster. Thread-safe.
 */
public final class PeerFile {
    /** Less reading would not repay a mapping. */
    private static final long LEAST_HOT_BYTES = 16 << 20;

    private static final MemorySegment ADDRESS_SPACE = Libc.memoryAt(0, Long.MAX_VALUE);

    private final int descriptor;
    private final long size;
    private final AtomicLong bytesUntilHot;
    private volatile @Nullable Mapping mapping;
    private final long addressOfStart;

    /** The imports together, and each read, hold the descriptor, so that its number is not reused under a read. */
    private final AtomicInteger holders = new AtomicInteger(1);

    /** Takes the descriptor over. */
    PeerFile(int descriptor, long addressOfStart, long size) {
        this.size = size;
        this.bytesUntilHot = new AtomicLong(Math.max(LEAST_HOT_BYTES, 2 * size));
        this.descriptor = descriptor;
        this.addressOfStart = addressOfStart;
    }

    /** Keeps the file open until {@link #drop}. The next two need that. */
    public void hold() {
        if (holders.getAndUpdate(count -> count == 0 ? 0 : count + 1) == 0) {
            throw new RequestError(Status.REMOTE_ACCESS, "the import was closed");
        }
    }

    /** Reads from an address of the owner's to one that the caller keeps alive, and returns whether all came. */
    public boolean read(long address, long to, long bytes) {
        Mapping hot = mapping;
        if (hot != null) {
            return MappedFiles.copy(hot.segment(), address - addressOfStart, ADDRESS_SPACE, to, bytes);
        }
        long left = bytesUntilHot.getAndAdd(-bytes);
        if (left > 0 && left <= bytes && size <= HostMemory.available() / 2) {
            try {
                mapping = new Mapping(descriptor, 0, size, false);
            } catch (GdaException atALimit) {
                // The kernel goes on reading it.
            }
        }
        return KernelCopy.fromFile(descriptor, address - addressOfStart, ADDRESS_SPACE, to, bytes);
    }

    /** Call it even after a whole read: one that races with a truncation can copy the zeros that this leaves in a page. */
    public void requireReaches(long endAddress) {
        if (FileStatus.size(descriptor) < endAddress - addressOfStart) {
            throw new RequestError(Status.REMOTE_ACCESS, "the file has been cut short since it was mapped");
        }
    }

    public void drop() {
        if (holders.decrementAndGet() == 0) {
            Libc.call("close", descriptor);
            Mapping hot = mapping;
            if (hot != null) {
                hot.close();
            }
        }
    }
}
