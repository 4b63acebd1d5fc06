package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Copies some kilobytes to memory that is not in the nearest cache. For those, libc uses the processor's string instructions,
 * which write whole lines without fetching them first, and the JVM does not.
 */
public final class Memmove {
    private static final long SHORTEST = 4 << 10;

    /** Below this, source and target can both lie in the first-level cache, where the JVM's copy is the fastest. */
    private static final long PAST_FIRST_CACHE = 24 << 10;

    /** Past this the JVM's copy goes round the cache, and wins. */
    private static final long LONGEST = 2 << 20;

    private Memmove() {}

    /**
     * Does what {@link MemorySegment#copy(MemorySegment, long, MemorySegment, long, long)} does, for any segments. An
     * aligned word of 2, 4 or 8 bytes lands whole: the JVM moves the first two with one load and one store as well.
     */
    public static void copy(MemorySegment source, long from, MemorySegment dest, long to, long bytes) {
        if (bytes == Long.BYTES) {
            // One load and one store, which a reader never sees torn, and which the JIT can keep in a caller's loop.
            dest.set(JAVA_LONG_UNALIGNED, to, source.get(JAVA_LONG_UNALIGNED, from));
        } else if (bytes < PAST_FIRST_CACHE) {
            MemorySegment.copy(source, from, dest, to, bytes);
        } else {
            copyOut(source, from, dest, to, bytes);
        }
    }

    /** As {@link #copy}, where the target is known not to be in the nearest cache. */
    public static void copyOut(MemorySegment source, long from, MemorySegment dest, long to, long bytes) {
        if (bytes < SHORTEST || bytes > LONGEST || !isPlain(source) || !isPlain(dest)) {
            MemorySegment.copy(source, from, dest, to, bytes);
            return;
        }
        Objects.checkFromIndexSize(from, bytes, source.byteSize());
        Objects.checkFromIndexSize(to, bytes, dest.byteSize());
        try {
            Downcall.MEMMOVE.invokeExact(dest.address() + to, source.address() + from, bytes, dest, source);
        } catch (RuntimeException | Error failure) {
            throw failure;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    /**
     * Only the JVM's own copy survives a file that has been cut short. And a user's close of a shared arena would fail
     * while libc holds its memory.
     */
    private static boolean isPlain(MemorySegment memory) {
        return memory.isNative()
                && !memory.isReadOnly()
                && !memory.isMapped()
                && (Arenas.isConfined(memory) ? NotFiles.OF_THREAD.get().contains(memory) : Arenas.isOwn(memory));
    }

    /** A thread's confined segments that are known not to come from its own call of {@code mmap} on a file. */
    private static final class NotFiles {
        static final ThreadLocal<NotFiles> OF_THREAD = ThreadLocal.withInitial(NotFiles::new);

        /** The kernel is asked at most once in this many copies. It is prime, for callers that go round their buffers. */
        private static final int ASK_EVERY = 17;

        /** An old kernel lists all mappings to answer, so asking may take only one part in this many of the time. */
        private static final int TIME_SHARE = 100;

        /** The first answer includes loading classes. */
        private static final long LONGEST_PAUSE_NANOS = 100_000_000;

        private final @Nullable MemorySegment[] known = new MemorySegment[8];
        private int next;
        private int misses;
        private long nextAsk = System.nanoTime();

        boolean contains(MemorySegment memory) {
            long end = memory.address() + memory.byteSize();
            for (MemorySegment plain : known) {
                if (plain != null
                        && plain.address() <= memory.address()
                        && plain.address() + plain.byteSize() >= end
                        && plain.scope().equals(memory.scope())) {
                    return true;
                }
            }
            misses = (misses + 1) % ASK_EVERY;
            if (misses == 0 && System.nanoTime() - nextAsk >= 0) {
                long start = System.nanoTime();
                if (MappedRange.isSurelyNone(memory.address(), end)) {
                    known[next] = memory;
                    next = (next + 1) % known.length;
                }
                nextAsk = start + Math.min(TIME_SHARE * (System.nanoTime() - start), LONGEST_PAUSE_NANOS);
            }
            return false;
        }
    }

    /** Apart, so that a program without long copies does not pay for the linking. */
    private static final class Downcall {
        /** The function ignores its last two arguments. They make the JVM keep both segments alive during the call. */
        @SuppressWarnings("restricted")
        static final MethodHandle MEMMOVE = Linker.nativeLinker()
                .downcallHandle(
                        Libc.function("memmove"),
                        FunctionDescriptor.ofVoid(JAVA_LONG, JAVA_LONG, JAVA_LONG, ADDRESS, ADDRESS),
                        Linker.Option.critical(false));
    }
}
