package dev.gda.rdmacore;

import dev.gda.api.Setting;
import dev.gda.api.os.Libc;
import dev.gda.api.os.NativeLibrary;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** libibverbs or a vendor's library, whose functions report through errno. Not for a data path. Thread-safe. */
public final class RdmaLibrary {
    private static final int MAX_ARGUMENTS = 6;

    private final NativeLibrary library;

    /** {@code install} says what to install if the file is missing or too old, as a sentence without its full stop. */
    RdmaLibrary(String file, Setting<String> setting, String install) {
        library = NativeLibrary.load(file, install + ", or give the library's path in " + setting.variable() + ".");
    }

    /** What a call returned, and what it left in errno. */
    public record Result(long value, int errno) {
        /** For a function that returns 0, or else an errno of either sign, or -1: that errno, positive, or 0. */
        public int status() {
            int status = (int) value;
            return status == -1 && errno != 0 ? errno : Math.abs(status);
        }
    }

    /** Tells whether the library has a function. */
    public boolean has(String function) {
        return library.find(function) != null;
    }

    /**
     * Calls a function with up to six integers and pointers.
     *
     * @throws dev.gda.api.spi.ProviderUnavailableException if the library lacks it
     */
    public Result call(String function, long... arguments) {
        return call(library.function(function), arguments);
    }

    static Result call(MemorySegment function, long... arguments) {
        if (arguments.length > MAX_ARGUMENTS) {
            throw new IllegalArgumentException("A function cannot be given over " + MAX_ARGUMENTS + " arguments");
        }
        long[] a = Arrays.copyOf(arguments, MAX_ARGUMENTS);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment state = Libc.newCallState(arena);
            long value = Libc.invoke(function, state, a[0], a[1], a[2], a[3], a[4], a[5]);
            return new Result(value, Libc.errno(state));
        }
    }

    /** Returns the path of the file that has a function, which may be one that this library depends on. */
    public String fileOf(String function) {
        return NativeLibrary.fileAt(library.function(function).address());
    }
}
