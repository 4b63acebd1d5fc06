package dev.gda.shm;

import dev.gda.api.Access;
import dev.gda.api.Status;
import java.util.Set;

/** The addresses and rights that a key stands for. */
abstract class Extent {
    static final int READ = 1;
    static final int WRITE = 2;
    static final int ATOMIC = 4;

    final long address;
    final long size;
    final int rights;

    /** Set by {@link KeyTable#add}. */
    int key;

    Extent(long address, long size, Set<Access> rights) {
        this.address = address;
        this.size = size;
        this.rights = (rights.contains(Access.READ) ? READ : 0)
                | (rights.contains(Access.WRITE) ? WRITE : 0)
                | (rights.contains(Access.ATOMIC) ? ATOMIC : 0);
    }

    public final int key() {
        return key;
    }

    final boolean covers(long start, long bytes) {
        return start >= address && bytes <= size - (start - address);
    }

    final Refusal outside(Status status, long start, long bytes) {
        return new Refusal(
                status,
                bytes + " bytes at 0x" + Long.toHexString(start) + " are outside the " + size + " bytes at 0x"
                        + Long.toHexString(address) + " that key " + key + " covers");
    }
}
