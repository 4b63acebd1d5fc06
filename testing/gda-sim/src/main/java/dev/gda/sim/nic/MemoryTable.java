package dev.gda.sim.nic;

import static dev.gda.sim.queue.Fault.hex;

import dev.gda.api.Access;
import dev.gda.api.Status;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.os.MappedFiles;
import dev.gda.api.spi.GpuCopier;
import dev.gda.sim.queue.Buffer;
import dev.gda.sim.queue.Fault;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;

/**
 * A NIC's registered memory. Every packet looks its key up anew under the engine's lock, so nothing lands once an
 * entry is removed. Keys are scattered and never reused, and the local one differs from the remote one.
 */
final class MemoryTable {
    private static final int SCATTER = 0x9e3779b1; // odd, so that no two counts give the same key

    private final Map<Integer, Entry> byLocalKey = new HashMap<>();
    private final Map<Integer, Entry> byRemoteKey = new HashMap<>();
    private int count;

    MemoryTable(int salt) {
        count = salt;
    }

    record Entry(LocalMemory memory, GpuCopier.Window window, int localKey, int remoteKey) {}

    /** A range that has passed the checks. Valid until the engine's lock is released. */
    record Range(GpuCopier.Window window, long start, Status onError) {
        void read(long offset, MemorySegment into) throws Fault {
            copy(into, () -> window.read(start + offset, into));
        }

        void write(long offset, MemorySegment from) throws Fault {
            copy(from, () -> window.write(start + offset, from));
        }

        private void copy(MemorySegment bytes, Runnable copy) throws Fault {
            try {
                if (bytes.byteSize() > 0) {
                    copy.run();
                    MappedFiles.raiseFault();
                }
            } catch (RuntimeException | InternalError e) { // the latter is a mapped file that has shrunk
                throw new Fault(onError, "the registered memory cannot be reached: " + e.getMessage());
            }
        }
    }

    Entry add(LocalMemory memory, GpuCopier.Window window) {
        Entry entry = new Entry(memory, window, nextKey(), nextKey());
        byLocalKey.put(entry.localKey, entry);
        byRemoteKey.put(entry.remoteKey, entry);
        return entry;
    }

    void remove(Entry entry) {
        byLocalKey.remove(entry.localKey);
        byRemoteKey.remove(entry.remoteKey);
    }

    /** Checks a buffer of at least one byte. */
    Range local(Buffer buffer, boolean written) throws Fault {
        Entry entry = find(byLocalKey, buffer, "local", Status.LOCAL_PROTECTION);
        if (written && !entry.memory.writable()) {
            throw new Fault(Status.LOCAL_PROTECTION, "the local region is read-only");
        }
        return range(entry, buffer, Status.LOCAL_PROTECTION);
    }

    /** Checks a buffer of at least one byte. */
    Range remote(Buffer buffer, Access right) throws Fault {
        Entry entry = find(byRemoteKey, buffer, "remote", Status.REMOTE_ACCESS);
        if (!entry.memory.rights().contains(right)) {
            throw new Fault(Status.REMOTE_ACCESS, "the region lacks the right " + right);
        }
        return range(entry, buffer, Status.REMOTE_ACCESS);
    }

    private static Entry find(Map<Integer, Entry> keys, Buffer buffer, String side, Status status) throws Fault {
        Entry entry = keys.get(buffer.key());
        if (entry == null) {
            throw new Fault(status, "no region has the " + side + " key " + hex(Integer.toUnsignedLong(buffer.key())));
        }
        return entry;
    }

    private static Range range(Entry entry, Buffer buffer, Status status) throws Fault {
        long offset = buffer.address() - entry.memory.address();
        if (offset < 0 || offset > entry.memory.size() - buffer.length()) {
            throw new Fault(
                    status,
                    buffer.length() + " bytes at " + hex(buffer.address()) + " are outside the region of "
                            + entry.memory.size() + " bytes at " + hex(entry.memory.address()));
        }
        return new Range(entry.window, offset, status);
    }

    private int nextKey() {
        count += count == -1 ? 2 : 1; // never the key 0
        return count * SCATTER;
    }
}
