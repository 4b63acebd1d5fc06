package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.os.Libc;
import dev.gda.api.os.Linking;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A native library that stays loaded. Its functions take integers and pointers, and ignore arguments that they do not
 * have, so one downcall handle serves them all.
 */
final class Library {
    private static final int ARGUMENTS = 11;

    private final SymbolLookup symbols;

    private Library(SymbolLookup symbols) {
        this.symbols = symbols;
    }

    /** Returns the first of these that loads, or null. */
    static @Nullable Library firstOf(List<String> names) {
        Libc.requireAccess();
        for (String name : names) {
            try {
                return new Library(Linking.library(name));
            } catch (IllegalArgumentException absent) {
                // The caller names all that were tried.
            }
        }
        return null;
    }

    static long invoke(MemorySegment function, long... given) {
        long[] a = Arrays.copyOf(given, ARGUMENTS);
        try {
            return (long) Handles.WORDS.invokeExact(
                    function, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
        } catch (RuntimeException | Error failure) {
            throw failure;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    /** Calls a function whose second argument is a 64-byte struct, by value. */
    static long invokeWithHandle(MemorySegment function, long out, byte[] handle, long flags) {
        try (Arena arena = Arena.ofConfined()) {
            return (long) Handles.WITH_HANDLE.invokeExact(function, out, arena.allocateFrom(JAVA_BYTE, handle), flags);
        } catch (RuntimeException | Error failure) {
            throw failure;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    static String textAt(long address) {
        return address == 0
                ? "an unknown error"
                : Libc.memoryAt(address, Integer.MAX_VALUE).getString(0);
    }

    @Nullable
    MemorySegment find(String function) {
        return function.isEmpty() ? null : symbols.find(function).orElse(null);
    }

    private static final class Handles {
        static final MethodHandle WORDS = Linking.downcall(FunctionDescriptor.of(
                JAVA_LONG, Collections.nCopies(ARGUMENTS, JAVA_LONG).toArray(MemoryLayout[]::new)));

        static final MethodHandle WITH_HANDLE = Linking.downcall(FunctionDescriptor.of(
                JAVA_LONG,
                JAVA_LONG,
                MemoryLayout.structLayout(MemoryLayout.sequenceLayout(Constant.IPC_HANDLE_BYTES.cuda, JAVA_BYTE)),
                JAVA_LONG));
    }
}
