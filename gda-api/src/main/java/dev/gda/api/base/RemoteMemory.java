package dev.gda.api.base;

import dev.gda.api.Access;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.util.EnumSet;
import java.util.Set;

/**
 * The part of a region descriptor that all providers share. Immutable.
 *
 * @param owner the {@code instance()} of the device that registered the memory
 * @param address the first byte
 * @param size the length
 * @param rights what peers may do
 */
public record RemoteMemory(long owner, long address, long size, Set<Access> rights) {
    /** Returns whether a range lies within the region. */
    public boolean covers(long start, long bytes) {
        return start >= address && bytes >= 0 && bytes <= size - (start - address);
    }

    static RemoteMemory read(WireReader in) {
        long owner = in.getLong();
        long address = in.getLong(0, Long.MAX_VALUE);
        long size = in.getLong(0, Long.MAX_VALUE - address);
        Set<Access> rights = EnumSet.noneOf(Access.class);
        for (Access right : Access.values()) {
            if (in.getBoolean()) {
                rights.add(right);
            }
        }
        return new RemoteMemory(owner, address, size, Set.copyOf(rights));
    }

    void write(WireWriter out) {
        out.putLong(owner).putLong(address).putLong(size);
        for (Access right : Access.values()) {
            out.putBoolean(rights.contains(right));
        }
    }
}
