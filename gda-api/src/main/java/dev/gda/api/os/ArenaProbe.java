package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.concurrent.RunningClock;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Tells whether a shared arena could be closed, without closing it: a close cannot be undone, and ranks must close all or
 * none. The JDK has no such query. So this holds the arena in a native call, tries to close it from a callback, which
 * must fail, and compares the refusal, which counts the holders, with that for an arena that nobody else holds. On a JDK
 * whose refusals are all alike, every arena seems idle.
 */
@SuppressWarnings("restricted")
public final class ArenaProbe {
    private static final long PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final long RETRY_NANOS = TimeUnit.MICROSECONDS.toNanos(50);

    private static final MethodHandle BSEARCH = Linker.nativeLinker()
            .downcallHandle(
                    Libc.function("bsearch"),
                    FunctionDescriptor.ofVoid(ADDRESS, ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS));
    private static final MemorySegment CALLBACK = callback();

    // What passes to and from the callback. Guarded by the class.
    private static @Nullable Arena probed;
    private static String refusal = "";

    private static final String IDLE = refusalOfIdleArena();

    private ArenaProbe() {}

    /** Throws {@link IllegalStateException} if, for a while, I/O or a native call keeps holding one of its segments. */
    public static void requireIdle(Arena arena) {
        for (long start = RunningClock.nanos(); !refusalOf(arena).equals(IDLE); ) {
            if (RunningClock.nanos() - start > PATIENCE_NANOS) {
                throw new IllegalStateException(
                        "Cannot free memory that another thread is using in I/O or a native call. End that first.");
            }
            LockSupport.parkNanos(RETRY_NANOS);
        }
    }

    private static String refusalOfIdleArena() {
        try (Arena idle = Arena.ofShared()) {
            return refusalOf(idle);
        }
    }

    private static synchronized String refusalOf(Arena arena) {
        probed = arena;
        try {
            // A search among one element calls back once, and reads nothing itself.
            MemorySegment held = CALLBACK.reinterpret(0, arena, null);
            BSEARCH.invokeExact(held, CALLBACK, 1L, 1L, CALLBACK);
            return refusal;
        } catch (RuntimeException | Error failure) {
            throw failure;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        } finally {
            probed = null;
        }
    }

    static int tryClose() {
        try {
            if (probed != null) {
                probed.close();
            }
        } catch (RuntimeException held) {
            refusal = String.valueOf(held.getMessage());
        }
        return 0;
    }

    private static MemorySegment callback() {
        try {
            MethodHandle target =
                    MethodHandles.lookup().findStatic(ArenaProbe.class, "tryClose", MethodType.methodType(int.class));
            return Linker.nativeLinker().upcallStub(target, FunctionDescriptor.of(JAVA_INT), Arena.global());
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(e.toString(), e);
        }
    }
}
