package dev.gda.api.os;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Closes shared arenas that other threads may be using. */
public final class Arenas {
    private static final long PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(2);
    private static final long RETRY_NANOS = TimeUnit.MICROSECONDS.toNanos(50);

    private static final Set<MemorySegment.Scope> PATIENT = ConcurrentHashMap.newKeySet();
    private static final Thread NEVER_STARTED = Thread.ofPlatform()
            .name("gda-never-started")
            .inheritInheritableThreadLocals(false)
            .unstarted(() -> {});

    private Arenas() {}

    /** Returns a shared arena for the library's own memory. Only {@link #close} may close it. */
    @SuppressWarnings("MustBeClosedChecker")
    public static Arena open() {
        Arena arena = Arena.ofShared();
        PATIENT.add(arena.scope());
        return arena;
    }

    /** Tells whether a native call may hold the memory. A user's own close of a shared arena would fail meanwhile. */
    static boolean mayBeHeld(MemorySegment memory) {
        return isConfined(memory) || PATIENT.contains(memory.scope());
    }

    /** Tells whether only one thread may use the memory. */
    public static boolean isConfined(MemorySegment memory) {
        return !memory.isAccessibleBy(NEVER_STARTED);
    }

    /** Returns native memory as a segment of {@code arena}, which must close before the memory is freed. */
    @SuppressWarnings("restricted")
    public static MemorySegment view(MemorySegment memory, Arena arena) {
        MemorySegment view = MemorySegment.ofAddress(memory.address()).reinterpret(memory.byteSize(), arena, null);
        return memory.isReadOnly() ? view.asReadOnly() : view;
    }

    /**
     * Returns native memory in a form that {@code thread} may use. Confined memory comes back without its arena's
     * protection, so the caller must see to it that the memory outlives every access.
     */
    @SuppressWarnings("restricted")
    public static MemorySegment accessibleBy(Thread thread, MemorySegment memory) {
        return memory.isAccessibleBy(thread)
                ? memory
                : MemorySegment.ofAddress(memory.address()).reinterpret(memory.byteSize());
    }

    /**
     * Closes the arena, if it is open. The JDK refuses while one of its segments is in a native call or in channel I/O,
     * so this tries for a while.
     *
     * @throws IllegalStateException if the memory stays in use; it must then not be unmapped
     */
    public static void close(Arena arena) {
        PATIENT.remove(arena.scope()); // or threads that copy without pause would always hold it
        long start = System.nanoTime();
        while (arena.scope().isAlive()) {
            try {
                arena.close();
            } catch (IllegalStateException busy) {
                if (System.nanoTime() - start > PATIENCE_NANOS) {
                    throw new IllegalStateException(
                            "Cannot free memory that another thread is using in I/O or a native call. End that first.",
                            busy);
                }
                LockSupport.parkNanos(RETRY_NANOS);
            }
        }
    }
}
