package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.Objects;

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
     * aligned word of 8 bytes lands whole.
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

    /** Only the JVM's own copy survives a file that has been cut short. */
    private static boolean isPlain(MemorySegment memory) {
        return memory.isNative() && !memory.isReadOnly() && !MappedFiles.mayShrink(memory) && Arenas.mayBeHeld(memory);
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
