package dev.gda.api.os;

import dev.gda.api.concurrent.RunningClock;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Collections;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** The library's own arenas, which it closes while other threads may be using them. */
public final class Arenas {
    private static final long PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(2);
    private static final long RETRY_NANOS = TimeUnit.MICROSECONDS.toNanos(50);

    private static final Set<MemorySegment.Scope> PATIENT = ConcurrentHashMap.newKeySet();
    private static final Set<MemorySegment.Scope> AUTOMATIC =
            Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));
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

    /** Returns zeroed memory that the collector frees, and that is known not to be a file's when it is registered. */
    public static MemorySegment allocate(long bytes, long alignment) {
        MemorySegment memory = Arena.ofAuto().allocate(bytes, alignment);
        AUTOMATIC.add(memory.scope());
        return memory;
    }

    /** Tells whether the memory is of an arena from {@link #open}, whose close waits for native calls to return. */
    static boolean isOwn(MemorySegment memory) {
        return PATIENT.contains(memory.scope());
    }

    /** Tells whether the library allocated the memory, so that it is no file that could shrink. */
    static boolean isAllocatedHere(MemorySegment memory) {
        return !memory.isReadOnly() && (isOwn(memory) || AUTOMATIC.contains(memory.scope()));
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
     * Closes the arena, if it is open. The JDK refuses while one of its segments is in a native call or in channel I/O,
     * so this tries for a while.
     *
     * @throws IllegalStateException if the memory stays in use; nothing has changed then
     */
    public static void close(Arena arena) {
        boolean own = PATIENT.remove(arena.scope()); // or threads that copy without pause would always hold it
        long start = RunningClock.nanos();
        while (arena.scope().isAlive()) {
            try {
                arena.close();
            } catch (IllegalStateException busy) {
                if (!arena.scope().isAlive()) {
                    return;
                } else if (RunningClock.nanos() - start > PATIENCE_NANOS) {
                    if (own) {
                        PATIENT.add(arena.scope());
                    }
                    throw new InUseException(busy);
                }
                LockSupport.parkNanos(RETRY_NANOS);
            }
        }
    }

    /**
     * For a tear-down that is past the point where it could refuse. If {@code close} throws because {@link #close} found
     * memory in use, a daemon thread repeats it until the use has ended.
     */
    public static void closeEventually(Runnable close) {
        if (!tryClose(close)) {
            Threads.startDaemon("gda-deferred-free", () -> {
                while (!tryClose(close)) {
                    LockSupport.parkNanos(PATIENCE_NANOS);
                }
            });
        }
    }

    private static boolean tryClose(Runnable close) {
        try {
            close.run();
            return true;
        } catch (InUseException e) {
            return false;
        }
    }

    private static final class InUseException extends IllegalStateException {
        private static final long serialVersionUID = 1;

        InUseException(Throwable cause) {
            super("Cannot free memory that another thread is using in I/O or a native call. End that first.", cause);
        }
    }
}
