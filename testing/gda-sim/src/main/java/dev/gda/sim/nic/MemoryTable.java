package dev.gda.sim.nic;

import static dev.gda.sim.queue.Fault.hex;

import dev.gda.api.Access;
import dev.gda.api.Status;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.spi.GpuCopier;
import dev.gda.sim.queue.Fault;
import dev.gda.sim.queue.Sge;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A NIC's registered memory. Every packet looks its key up anew under the NIC's lock, so nothing lands once an
 * entry is removed. Keys are scattered and never reused, and the lkey differs from the rkey.
 */
final class MemoryTable {
    private static final int SCATTER = 0x9e3779b1; // odd, so that no two counts give the same key

    private final Map<Integer, Entry> byLkey = new HashMap<>();
    private final Map<Integer, Entry> byRkey = new HashMap<>();
    private final @Nullable HeldWrites held;
    private int count;
    private int relaxed;

    MemoryTable(int salt, boolean holdsGpuWrites) {
        held = holdsGpuWrites ? new HeldWrites() : null;
        count = salt;
    }

    /** {@code gpu} is set for GPU memory, and {@code held} too if writes to that are held back. */
    record Entry(
            LocalMemory memory,
            GpuCopier.@Nullable Window gpu,
            @Nullable HeldWrites held,
            int lkey,
            int rkey) {}

    /** A range that has passed the checks. Valid until the NIC's lock is released. */
    record Range(Entry entry, long address, Status onError) {
        /** Returns where it starts in its region. */
        long offset() {
            return address - entry.memory.address();
        }

        void read(long offset, MemorySegment into) throws Fault {
            copy(Way.READ, address + offset, into);
        }

        /** Reads the word of an atomic, which overtakes held writes to other places. */
        void readToUpdate(MemorySegment into) throws Fault {
            copy(Way.UPDATE, address, into);
        }

        void write(long offset, MemorySegment from) throws Fault {
            copy(Way.WRITE, address + offset, from);
        }

        private void copy(Way way, long at, MemorySegment bytes) throws Fault {
            if (bytes.byteSize() == 0) {
                return;
            }
            // Accesses take effect in the order in which the NIC makes them: whoever sees a flag also sees its data.
            VarHandle.fullFence();
            try {
                if (entry.gpu != null) {
                    copyOnGpu(entry.gpu, way, at, bytes);
                } else if (way == Way.WRITE) {
                    entry.memory.write(bytes, 0, at, bytes.byteSize());
                } else {
                    entry.memory.read(at, bytes, 0, bytes.byteSize());
                }
            } catch (RuntimeException e) {
                throw unreachable(onError, e);
            }
        }

        private void copyOnGpu(GpuCopier.Window gpu, Way way, long at, MemorySegment bytes) {
            long offset = at - entry.memory.address();
            HeldWrites held = entry.held;
            if (way == Way.WRITE && held != null) {
                held.write(gpu, offset, at, bytes);
            } else if (way == Way.WRITE) {
                gpu.write(offset, bytes);
            } else {
                if (held != null && way == Way.READ) {
                    held.flush();
                } else if (held != null) {
                    held.flushIfAt(at, bytes.byteSize());
                }
                gpu.read(offset, bytes);
            }
        }
    }

    private enum Way {
        READ,
        UPDATE,
        WRITE
    }

    static Fault unreachable(Status status, RuntimeException cause) {
        return new Fault(status, "the registered memory cannot be reached: " + cause.getMessage());
    }

    /** Lets held writes land once they are old. */
    void step(PollCycle cycle) {
        if (held != null) {
            held.flushIfOld(cycle);
        }
    }

    boolean hasRelaxed() {
        return relaxed > 0;
    }

    void flushHeld() {
        if (held != null) {
            held.flush();
        }
    }

    Entry add(LocalMemory memory, GpuCopier.@Nullable Window gpu) {
        Entry entry = new Entry(memory, gpu, gpu == null ? null : held, nextKey(), nextKey());
        relaxed += memory.rights().contains(Access.RELAXED) ? 1 : 0;
        byLkey.put(entry.lkey, entry);
        byRkey.put(entry.rkey, entry);
        return entry;
    }

    void remove(Entry entry) {
        relaxed -= byLkey.remove(entry.lkey) != null && entry.memory.rights().contains(Access.RELAXED) ? 1 : 0;
        byRkey.remove(entry.rkey);
        if (entry.held != null) {
            entry.held.flush();
        }
    }

    /** Checks a buffer of at least one byte. */
    Range local(Sge buffer, boolean written) throws Fault {
        Entry entry = find(byLkey, buffer, "local", Status.LOCAL_PROTECTION);
        if (written && !entry.memory.writable()) {
            throw new Fault(Status.LOCAL_PROTECTION, "the local region is read-only");
        }
        return range(entry, buffer, Status.LOCAL_PROTECTION);
    }

    /** Checks a buffer of at least one byte. */
    Range remote(Sge buffer, Access right) throws Fault {
        Entry entry = find(byRkey, buffer, "remote", Status.REMOTE_ACCESS);
        if (!entry.memory.rights().contains(right)) {
            throw new Fault(Status.REMOTE_ACCESS, "the region lacks the right " + right);
        }
        return range(entry, buffer, Status.REMOTE_ACCESS);
    }

    private static Entry find(Map<Integer, Entry> keys, Sge buffer, String side, Status status) throws Fault {
        Entry entry = keys.get(buffer.key());
        if (entry == null) {
            throw new Fault(status, "no region has the " + side + " key " + hex(Integer.toUnsignedLong(buffer.key())));
        }
        return entry;
    }

    private static Range range(Entry entry, Sge buffer, Status status) throws Fault {
        if (!entry.memory.covers(buffer.address(), buffer.length())) {
            throw new Fault(
                    status,
                    buffer.length() + " bytes at " + hex(buffer.address()) + " are outside the region of "
                            + entry.memory.size() + " bytes at " + hex(entry.memory.address()));
        }
        // For the whole WQE, so that one that runs past the end of a file moves nothing.
        if (!entry.memory.isPresent(buffer.address(), buffer.length())) {
            throw new Fault(
                    status,
                    "the registered memory cannot be reached: it was freed while still registered, or is a file that was cut short");
        }
        return new Range(entry, buffer.address(), status);
    }

    private int nextKey() {
        count += count == -1 ? 2 : 1; // never the key 0
        return count * SCATTER;
    }
}
