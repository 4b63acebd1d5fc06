package dev.gda.api.os;

import dev.gda.api.failure.Cleanup;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.SequencedSet;
import java.util.TreeMap;
import java.util.WeakHashMap;

/**
 * Runs actions when a shared arena closes, before it frees the memory. Thread-safe.
 *
 * <p>A shared arena runs its cleanups newest first, so one that is added after an allocation runs before that is freed.
 * A confined arena runs its oldest first, and cannot be watched. A cleanup cannot be taken back, so one is added only
 * for memory that no earlier one is known to precede.
 */
public final class ArenaWatch {
    private static final Map<MemorySegment.Scope, ArenaWatch> WATCHES = new WeakHashMap<>();

    /** Disjoint ranges, start to end, each within an allocation that is older than one of our cleanups. */
    private final NavigableMap<Long, Long> covered = new TreeMap<>();

    private final SequencedSet<Runnable> actions = new LinkedHashSet<>();
    private int cleanups;
    private boolean closed;

    private ArenaWatch() {}

    /**
     * Has {@code action} run on the thread that closes the memory's arena, newest action first.
     *
     * @return what cancels that
     * @throws IllegalStateException if the arena is closed
     */
    public static Runnable beforeFree(MemorySegment memory, Runnable action) {
        if (memory.scope().equals(Arena.global().scope())) {
            return () -> {};
        }
        ArenaWatch watch = of(memory.scope());
        watch.add(memory, action);
        return () -> watch.remove(action);
    }

    static ArenaWatch of(MemorySegment.Scope scope) {
        synchronized (WATCHES) {
            return WATCHES.computeIfAbsent(scope, _ -> new ArenaWatch());
        }
    }

    synchronized int cleanups() {
        return cleanups;
    }

    @SuppressWarnings("restricted")
    private synchronized void add(MemorySegment memory, Runnable action) {
        if (closed) {
            throw new IllegalStateException("The memory's arena is closed");
        }
        boolean isNew = memory.byteSize() > 0 && !cover(memory.address(), memory.address() + memory.byteSize());
        if (isNew || cleanups == 0) {
            var _ = memory.reinterpret(new ScopeOnly(memory.scope()), _ -> fire());
            cleanups++;
        }
        actions.add(action);
    }

    /** Notes a range. Returns whether it overlaps an earlier one, and so lies in the same allocation. */
    private boolean cover(long start, long end) {
        boolean overlaps = false;
        for (Map.Entry<Long, Long> range; (range = covered.lowerEntry(end)) != null && range.getValue() > start; ) {
            start = Math.min(start, range.getKey());
            end = Math.max(end, range.getValue());
            covered.remove(range.getKey());
            overlaps = true;
        }
        covered.put(start, end);
        return overlaps;
    }

    private synchronized void remove(Runnable action) {
        actions.remove(action);
    }

    private void fire() {
        List<Runnable> due;
        synchronized (this) {
            closed = true;
            due = List.copyOf(actions.reversed());
            actions.clear();
        }
        Cleanup cleanup = new Cleanup();
        due.forEach(cleanup::run);
        cleanup.finish();
    }

    /** A segment does not lead to its arena, but adding a cleanup takes only the arena's scope. */
    private record ScopeOnly(MemorySegment.Scope scope) implements Arena {
        @Override
        public MemorySegment allocate(long bytes, long alignment) {
            throw new UnsupportedOperationException();
        }

        @Override
        public void close() {
            throw new UnsupportedOperationException();
        }
    }
}
