package dev.gda.shm.region;

import dev.gda.api.Access;
import dev.gda.api.Status;
import java.util.Set;

/** The addresses and rights that a key stands for, in the form that each post checks. */
public abstract class MemoryRange {
    public static final int READ = 1;
    public static final int WRITE = 2;
    public static final int ATOMIC = 4;

    public final long address;
    public final long size;
    public final int rights;

    /** Set once the region is in its table. */
    int key;

    MemoryRange(long address, long size, Set<Access> rights) {
        this.address = address;
        this.size = size;
        this.rights = (rights.contains(Access.READ) ? READ : 0)
                | (rights.contains(Access.WRITE) ? WRITE : 0)
                | (rights.contains(Access.ATOMIC) ? ATOMIC : 0);
    }

    public final int key() {
        return key;
    }

    public final boolean covers(long start, long bytes) {
        return start >= address && bytes <= size - (start - address);
    }

    public final RequestError outside(Status status, long start, long bytes) {
        return new RequestError(
                status,
                bytes + " bytes at 0x" + Long.toHexString(start) + " are outside the " + size + " bytes at 0x"
                        + Long.toHexString(address) + " that key " + key + " covers");
    }
}
