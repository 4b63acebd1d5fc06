package dev.gda.job.check;

import dev.gda.api.os.Memmove;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** The local memory that this rank's unfinished gets will write, which no other operation may touch. Thread-safe. */
final class GetDestinations {
    /** A NaN as a float and, doubled, as a double; and too large for an index. */
    static final int POISON = 0x7ffbadad;

    private static final MemorySegment POISONED = poisoned();
    private static final Object NATIVE = new Object();

    /**
     * One get's destination.
     *
     * @param site the get
     * @param flush the call that completes it
     * @param memory the local segment
     * @param offset where in it
     * @param bytes how many
     */
    record Destination(CallSite site, String flush, MemorySegment memory, long offset, long bytes) {
        long start() {
            return memory.address() + offset;
        }
    }

    /** By array, since an array's addresses count from its own start. */
    private final IdentityHashMap<Object, TreeMap<Long, Destination>> pending = new IdentityHashMap<>();

    /** Poisons a destination that {@link #rivalOf} has found free. */
    void add(Destination dest) {
        for (long done = 0; done < dest.bytes; done += POISONED.byteSize()) {
            Memmove.copy(
                    POISONED, 0, dest.memory, dest.offset + done, Math.min(POISONED.byteSize(), dest.bytes - done));
        }
        synchronized (this) {
            if (dest.bytes > 0) {
                pending.computeIfAbsent(baseOf(dest.memory), _ -> new TreeMap<>())
                        .put(dest.start(), dest);
            }
        }
    }

    synchronized void remove(Destination dest) {
        pending.computeIfPresent(baseOf(dest.memory), (_, all) -> {
            all.remove(dest.start(), dest);
            return all.isEmpty() ? null : all;
        });
    }

    /** Returns the report of an unfinished get that writes some of these bytes, or null. */
    synchronized @Nullable String rivalOf(CallSite site, MemorySegment local, long offset, long bytes, boolean writes) {
        TreeMap<Long, Destination> all = pending.get(baseOf(local));
        long start = local.address() + offset;
        Map.Entry<Long, Destination> below = all == null ? null : all.lowerEntry(start + bytes);
        if (below == null || below.getKey() + below.getValue().bytes <= start) {
            return null;
        }
        Destination get = below.getValue();
        return "Race on the destination of an unfinished operation. Nothing orders these two operations:"
                + get.site.describe("writes " + CheckedMemory.range(get.offset, get.bytes) + " of its local buffer")
                + site.describe((writes ? "writes " : "reads ")
                        + CheckedMemory.range(start - get.memory.address(), bytes) + " of that buffer")
                + "\nMissing: " + get.flush + " for the first one, between them.";
    }

    /** A read-only segment hides its array, and so matches none. */
    private static Object baseOf(MemorySegment memory) {
        return memory.isNative() ? NATIVE : memory.heapBase().orElse(memory);
    }

    private static MemorySegment poisoned() {
        int[] words = new int[1024];
        Arrays.fill(words, POISON);
        return MemorySegment.ofArray(words);
    }
}
