package dev.gda.rdmacore;

import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.os.Libc;
import dev.gda.api.spi.ProviderUnavailableException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;

/**
 * A shared library whose functions take up to six integers and pointers. It is never unloaded, since libibverbs and its
 * drivers register with one another. Calls go through {@link Libc}, so only {@code dev.gda.api} needs native access.
 */
public final class NativeLibrary {
    private static final int RTLD_NOW = 2;
    private static final int DL_INFO_WORDS = 4;
    private static final int MAX_ARGUMENTS = 6;

    private final String name;
    private final long handle;
    private final String cure;

    private NativeLibrary(String name, long handle, String cure) {
        this.name = name;
        this.handle = handle;
        this.cure = cure;
    }

    /** What a call returned, and what it left in errno. */
    public record Result(long value, int errno) {
        /** For a function that returns 0, or else an errno of either sign, or -1: that errno, positive, or 0. */
        public int status() {
            int status = (int) value;
            return status == -1 && errno != 0 ? errno : Math.abs(status);
        }
    }

    /**
     * Loads the library that {@code setting} names.
     *
     * @param install what to install if it is missing or too old, as a sentence without its full stop
     * @throws ProviderUnavailableException with the loader's own words
     */
    public static NativeLibrary load(Settings settings, Setting<String> setting, String install) {
        String name = settings.get(setting);
        String cure = install + ", or give the library's path in " + setting.variable() + ".";
        // Every look-up clears the loader's error, so both come first.
        long dlopen = Libc.function("dlopen").address();
        long dlerror = Libc.function("dlerror").address();
        try (Arena arena = Arena.ofConfined()) {
            long handle =
                    callAt(dlopen, arena.allocateFrom(name).address(), RTLD_NOW).value();
            if (handle == 0) {
                long why = callAt(dlerror).value();
                throw new ProviderUnavailableException(
                        "Cannot load " + name + (why == 0 ? "" : " (" + stringAt(why) + ")") + ".", cure);
            }
            return new NativeLibrary(name, handle, cure);
        }
    }

    public boolean has(String function) {
        return find(function) != 0;
    }

    /**
     * Calls a function.
     *
     * @throws ProviderUnavailableException if the library lacks it
     */
    public Result call(String function, long... arguments) {
        long address = find(function);
        if (address == 0) {
            throw new ProviderUnavailableException(name + " has no function " + function + ".", cure);
        }
        return callAt(address, arguments);
    }

    /** Calls a function pointer. */
    public static Result callAt(long function, long... arguments) {
        long[] all = Arrays.copyOf(arguments, MAX_ARGUMENTS);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment state = Libc.newCallState(arena);
            long value = Libc.invoke(
                    MemorySegment.ofAddress(function), state, all[0], all[1], all[2], all[3], all[4], all[5]);
            return new Result(value, Libc.errno(state));
        }
    }

    /** Returns the path of the file that has a function, which may be one that this library depends on. */
    public String fileOf(String function) {
        return fileAt(find(function));
    }

    /** Returns the path of the loaded file that holds an address. */
    public static String fileAt(long address) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment info = arena.allocate(ValueLayout.JAVA_LONG, DL_INFO_WORDS);
            return Libc.call("dladdr", address, info.address()) == 0
                    ? "an unknown library"
                    : stringAt(info.get(ValueLayout.JAVA_LONG, 0));
        }
    }

    static String stringAt(long address) {
        return Libc.memoryAt(address, Integer.MAX_VALUE).getString(0);
    }

    private long find(String function) {
        try (Arena arena = Arena.ofConfined()) {
            return Libc.callLong("dlsym", handle, arena.allocateFrom(function).address());
        }
    }
}
