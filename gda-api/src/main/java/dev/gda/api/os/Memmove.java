package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Copies between segments. Long copies go to libc, which uses the processor's string instructions to write whole lines without
 * fetching them first, and which knows the size of the cache: with AVX-512, the JVM's own copy goes round it from 2.5 MiB on.
 */
public final class Memmove {
    private static final long SHORTEST = 4 << 10;

    /** Below this, source and target can both lie in the first-level cache, where the JVM's copy is the fastest. */
    private static final long PAST_FIRST_CACHE = 24 << 10;

    /** A close of the memory waits for libc's copy, but not for ever. */
    private static final long LONGEST = 1 << 30;

    /** Linking the call, and compiling it, takes as long as libc saves on about this many bytes. */
    private static final long BEFORE_LINKING = 1L << 30;

    /** Threads that race here only put the linking off. */
    private static long copiedByJvm;

    private Memmove() {}

    /**
     * Does what {@link MemorySegment#copy(MemorySegment, long, MemorySegment, long, long)} does, for any segments. An
     * aligned word of 2, 4 or 8 bytes lands whole.
     */
    public static void copy(MemorySegment source, long from, MemorySegment dest, long to, long bytes) {
        if (bytes == Long.BYTES && source.getClass() == Natives.CLASS && dest.getClass() == Natives.CLASS) {
            // One load and one store, which a reader never sees torn, and which the JIT can keep in a caller's loop.
            // There is no room for a second such case: C2 inlines no put that compiles to over 2,500 bytes.
            dest.set(JAVA_LONG_UNALIGNED, to, source.get(JAVA_LONG_UNALIGNED, from));
        } else {
            copyBytes(source, from, dest, to, bytes);
        }
    }

    /**
     * Keep this above the 325 bytes of bytecode that C2 inlines. Inlined, it would make a put too large to be inlined itself.
     */
    private static void copyBytes(MemorySegment source, long from, MemorySegment dest, long to, long bytes) {
        if (source.getClass() != Natives.CLASS || dest.getClass() != Natives.CLASS) {
            if (bytes == Long.BYTES) {
                copyLong(source, from, dest, to);
            } else if (bytes == Integer.BYTES) {
                dest.set(JAVA_INT_UNALIGNED, to, source.get(JAVA_INT_UNALIGNED, from));
            } else if (bytes == Short.BYTES) {
                dest.set(JAVA_SHORT_UNALIGNED, to, source.get(JAVA_SHORT_UNALIGNED, from));
            } else {
                copyByJvm(source, from, dest, to, bytes);
            }
            return;
        }
        // The same accesses again, where the JIT knows both classes.
        if (bytes >= PAST_FIRST_CACHE) {
            copyOut(source, from, dest, to, bytes);
        } else if (bytes == Integer.BYTES) {
            dest.set(JAVA_INT_UNALIGNED, to, source.get(JAVA_INT_UNALIGNED, from));
        } else if (bytes == Short.BYTES) {
            dest.set(JAVA_SHORT_UNALIGNED, to, source.get(JAVA_SHORT_UNALIGNED, from));
        } else if (bytes < Long.BYTES || bytes > 2 * Long.BYTES) {
            MemorySegment.copy(source, JAVA_BYTE, from, dest, JAVA_BYTE, to, bytes);
        } else {
            // A word from each end. They may overlap, and so may the two ranges, so both loads come first.
            Objects.checkFromIndexSize(to, bytes, dest.byteSize());
            long first = source.get(JAVA_LONG_UNALIGNED, from);
            if (bytes > Long.BYTES) {
                dest.set(
                        JAVA_LONG_UNALIGNED,
                        to + bytes - Long.BYTES,
                        source.get(JAVA_LONG_UNALIGNED, from + bytes - Long.BYTES));
            }
            dest.set(JAVA_LONG_UNALIGNED, to, first);
        }
    }

    /** One side is an array or a file. Telling the JIT which spares the other its virtual calls. */
    private static void copyLong(MemorySegment source, long from, MemorySegment dest, long to) {
        if (source.getClass() == Natives.CLASS) {
            dest.set(JAVA_LONG_UNALIGNED, to, Natives.known(source).get(JAVA_LONG_UNALIGNED, from));
        } else if (dest.getClass() == Natives.CLASS) {
            Natives.known(dest).set(JAVA_LONG_UNALIGNED, to, source.get(JAVA_LONG_UNALIGNED, from));
        } else {
            dest.set(JAVA_LONG_UNALIGNED, to, source.get(JAVA_LONG_UNALIGNED, from));
        }
    }

    /** As {@link #copy}, but a word may be torn. It has no cases for short copies, which take the JIT long to compile. */
    public static void copyMany(MemorySegment source, long from, MemorySegment dest, long to, long bytes) {
        if (bytes >= PAST_FIRST_CACHE && suitsLibc(source, dest, bytes)) {
            copyByLibc(source, from, dest, to, bytes);
        } else {
            // Not through copyByJvm: the JIT would compile the whole copy once more.
            MemorySegment.copy(source, JAVA_BYTE, from, dest, JAVA_BYTE, to, bytes);
        }
    }

    /** Unlike the form without layouts, this has no loops in Java for the JIT to compile. */
    private static void copyByJvm(MemorySegment source, long from, MemorySegment dest, long to, long bytes) {
        MemorySegment.copy(source, JAVA_BYTE, from, dest, JAVA_BYTE, to, bytes);
    }

    /** As {@link #copy}, where the target is known not to be in the nearest cache. */
    public static void copyOut(MemorySegment source, long from, MemorySegment dest, long to, long bytes) {
        if (bytes < SHORTEST) {
            copyBytes(source, from, dest, to, bytes);
        } else if (suitsLibc(source, dest, bytes)) {
            copyByLibc(source, from, dest, to, bytes);
        } else {
            copyByJvm(source, from, dest, to, bytes);
        }
    }

    private static boolean suitsLibc(MemorySegment source, MemorySegment dest, long bytes) {
        return bytes <= LONGEST && isWorthLinking(bytes) && isPlain(source) && isPlain(dest);
    }

    private static void copyByLibc(MemorySegment source, long from, MemorySegment dest, long to, long bytes) {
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

    private static boolean isWorthLinking(long bytes) {
        if (copiedByJvm >= BEFORE_LINKING) {
            return true;
        }
        copiedByJvm += bytes;
        return false;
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
