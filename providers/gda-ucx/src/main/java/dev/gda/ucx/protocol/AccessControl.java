package dev.gda.ucx.protocol;

import dev.gda.api.Access;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.RegionTable;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Checks the key, range and right of each access, as a NIC does. Guarded by the engine's lock, which deregistering takes
 * too, so memory that was found stays until the lock is released.
 */
public final class AccessControl {
    static final int READ = 1;
    static final int WRITE = 2;
    static final int ATOMIC = 4;
    static final int LOCAL_READ = 8;
    static final int LOCAL_WRITE = 16;

    private static final LocalMemory NO_BYTES = new LocalMemory(MemorySegment.NULL, Access.NONE);

    private record Entry(LocalMemory memory, int rights) {}

    private final RegionTable<Entry> table = new RegionTable<>();

    /** Returns the key, which is both lkey and rkey. */
    public int add(LocalMemory memory) {
        int rights = LOCAL_READ | (memory.writable() ? LOCAL_WRITE : 0);
        for (Access right : memory.rights()) {
            rights |= switch (right) {
                case READ -> READ;
                case WRITE -> WRITE;
                case ATOMIC -> ATOMIC;
                case RELAXED -> 0;
            };
        }
        return table.add(RegionTable.LOCAL, new Entry(memory, rights));
    }

    public void remove(int key) {
        Entry entry = table.find(key);
        if (entry != null) {
            table.remove(RegionTable.LOCAL, key, entry);
        }
    }

    /** Returns the memory, or null if the access is not allowed. One of 0 bytes needs no key. */
    @Nullable
    LocalMemory find(int key, long address, long bytes, int right) {
        if (bytes == 0) {
            return NO_BYTES;
        }
        Entry entry = table.find(key);
        return entry != null && (entry.rights() & right) != 0 && entry.memory().covers(address, bytes)
                ? entry.memory()
                : null;
    }
}
