package dev.gda.ucx;

import dev.gda.api.Access;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.os.MappedFiles;
import java.lang.foreign.MemorySegment;
import java.security.SecureRandom;
import java.util.Objects;

/** The registered memory of one device, which every access is checked against. Guarded by the engine's lock. */
final class Regions {
    static final int READ = 1;
    static final int WRITE = 2;
    static final int ATOMIC = 4;
    static final int LOCAL_READ = 8;
    static final int LOCAL_WRITE = 16;

    /** Holds the segment, so that the collector cannot free it while it is registered. */
    private record Entry(MemorySegment memory, int rights, boolean mayShrink) {}

    private final SecureRandom random = new SecureRandom();
    private final KeyTable<Entry> table = new KeyTable<>(random::nextInt);
    private boolean hasHadFiles;

    int add(LocalMemory memory) {
        int rights = LOCAL_READ | (memory.writable() ? LOCAL_WRITE : 0);
        for (Access right : memory.rights()) {
            rights |= switch (right) {
                case READ -> READ;
                case WRITE -> WRITE;
                case ATOMIC -> ATOMIC;
            };
        }
        hasHadFiles |= memory.mayShrink();
        return (int) table.add(new Entry(Objects.requireNonNull(memory.segment()), rights, memory.mayShrink()));
    }

    void remove(int key) {
        table.remove(key);
    }

    /** An access of 0 bytes needs no key. */
    boolean allow(int key, long address, long bytes, int right) {
        if (bytes == 0) {
            return true;
        }
        Entry entry = table.get(key);
        if (entry == null || (entry.rights() & right) == 0) {
            return false;
        }
        MemorySegment memory = entry.memory();
        return bytes > 0
                && address >= memory.address()
                && address - memory.address() <= memory.byteSize() - bytes
                && memory.scope().isAlive()
                && (!entry.mayShrink() || Memory.reaches(address + bytes - 1));
    }

    /** Call it after accesses, for a mapped file that shrank during them. */
    void raiseFault() {
        if (hasHadFiles) {
            MappedFiles.raiseFault();
        }
    }
}
