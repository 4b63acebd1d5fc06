package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.spi.ProviderUnavailableException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.Collections;
import org.jspecify.annotations.Nullable;

/**
 * A shared library whose functions take integers and pointers. It is never unloaded, since such libraries keep threads
 * of their own and register with one another. The calls here allocate, so they are not for a data path. Thread-safe.
 */
public final class NativeLibrary {
    private static final int RTLD_NOW = 2;
    private static final int RTLD_NOLOAD = 4;
    private static final int DL_INFO_WORDS = 4;
    private static final int REGISTER_ARGUMENTS = 6;
    private static final int MAX_ARGUMENTS = 11;

    private final String file;
    private final long handle;
    private final String cure;

    private NativeLibrary(String file, long handle, String cure) {
        this.file = file;
        this.handle = handle;
        this.cure = cure;
    }

    /**
     * Loads a library by its name or path.
     *
     * @param cure what to do if it is missing or lacks a function, as whole sentences
     * @throws ProviderUnavailableException with the dynamic loader's own words
     */
    public static NativeLibrary load(String file, String cure) {
        // Every look-up clears the loader's error, and so may the linking of the first call, so both come first.
        MemorySegment dlerror = Libc.function("dlerror");
        var _ = invoke(dlerror);
        long handle = open(file, RTLD_NOW);
        if (handle == 0) {
            long why = invoke(dlerror);
            throw new ProviderUnavailableException(
                    "Cannot load " + file + (why == 0 ? "" : " (" + Libc.text(why) + ")") + ".", cure);
        }
        return new NativeLibrary(file, handle, cure);
    }

    /** Tells whether this process has loaded the library already. */
    public static boolean isLoaded(String file) {
        return open(file, RTLD_NOW | RTLD_NOLOAD) != 0;
    }

    /** Returns a function of this library or of one that it depends on, or null. */
    public @Nullable MemorySegment find(String function) {
        try (Arena arena = Arena.ofConfined()) {
            long address =
                    Libc.callLong("dlsym", handle, arena.allocateFrom(function).address());
            return address == 0 ? null : MemorySegment.ofAddress(address);
        }
    }

    /**
     * As {@link #find}, for a function that must be there.
     *
     * @throws ProviderUnavailableException if it is not
     */
    public MemorySegment function(String function) {
        MemorySegment address = find(function);
        if (address == null) {
            throw new ProviderUnavailableException(file + " has no function " + function + ".", cure);
        }
        return address;
    }

    /** Looks up a {@link #function} and {@link #invoke}s it. */
    public long call(String function, long... arguments) {
        return invoke(function(function), arguments);
    }

    /** Calls a function with up to 11 arguments. Cast the result if the function returns less than 64 bits. */
    public static long invoke(MemorySegment function, long... arguments) {
        if (arguments.length > MAX_ARGUMENTS) {
            throw new IllegalArgumentException("A native call takes at most " + MAX_ARGUMENTS + " arguments");
        }
        long[] a = Arrays.copyOf(arguments, MAX_ARGUMENTS);
        if (arguments.length <= REGISTER_ARGUMENTS) {
            try (Arena arena = Arena.ofConfined()) {
                return Libc.invoke(function, Libc.newCallState(arena), a[0], a[1], a[2], a[3], a[4], a[5]);
            }
        }
        try {
            return (long) WideDowncall.HANDLE.invokeExact(
                    function, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
        } catch (RuntimeException | Error failure) {
            throw failure;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    /** Returns the path of the loaded file that holds an address. */
    public static String fileAt(long address) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment info = arena.allocate(JAVA_LONG, DL_INFO_WORDS);
            return Libc.call("dladdr", address, info.address()) == 0
                    ? "an unknown library"
                    : Libc.text(info.get(JAVA_LONG, 0));
        }
    }

    private static long open(String file, int flags) {
        try (Arena arena = Arena.ofConfined()) {
            return Libc.callLong("dlopen", arena.allocateFrom(file).address(), flags);
        }
    }

    /** Apart, so that only a program that needs it pays for the linking. A function ignores surplus arguments. */
    private static final class WideDowncall {
        static final MethodHandle HANDLE = Linking.downcall(FunctionDescriptor.of(
                JAVA_LONG, Collections.nCopies(MAX_ARGUMENTS, JAVA_LONG).toArray(MemoryLayout[]::new)));
    }
}
