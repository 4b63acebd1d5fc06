package dev.gda.ucx;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.os.Libc;
import dev.gda.api.os.Linking;
import dev.gda.api.spi.ProviderUnavailableException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.Map;

/** libucp, loaded so that it leaves the JVM alone. It is never unloaded, since it keeps a thread of its own. */
final class Library {
    static final String SONAME = "libucp.so.0";

    /** The oldest minor release of UCX 1 that is supported. */
    static final int OLDEST = 13;

    private static final int RTLD_LAZY = 1;
    private static final int RTLD_NOLOAD = 4;
    private static final int MAX_ARGUMENTS = 7;
    private static final String INSTALL = "Install UCX 1." + OLDEST + " or later (Debian: libucx0; conda-forge: ucx),"
            + " or set GDA_UCX_LIBRARY to the path of " + SONAME + ".";

    /**
     * UCX reads these while it is being loaded. Otherwise it takes the signals that the JVM uses for null checks,
     * division and stack overflow, takes SIGHUP, and patches mmap and malloc.
     */
    private static final Map<String, String> HANDS_OFF =
            Map.of("UCX_ERROR_SIGNALS", "", "UCX_DEBUG_SIGNO", "0", "UCX_MEM_EVENTS", "no");

    private final long handle;
    private final int minor;

    private Library(long handle) {
        this.handle = handle;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment parts = arena.allocate(JAVA_INT, 3);
            call("ucp_get_version", parts.address(), parts.address() + 4, parts.address() + 8);
            int major = parts.getAtIndex(JAVA_INT, 0);
            minor = parts.getAtIndex(JAVA_INT, 1);
            if (major != 1 || minor < OLDEST) {
                throw new ProviderUnavailableException("UCX " + major + "." + minor + " is not supported.", INSTALL);
            }
        }
    }

    /** Synchronized because the environment belongs to the process, and ranks may be threads. */
    static synchronized Library load(String file) {
        Libc.requireAccess();
        try (Arena arena = Arena.ofConfined()) {
            long name = arena.allocateFrom(file).address();
            long handle = Libc.callLong("dlopen", name, RTLD_LAZY | RTLD_NOLOAD);
            if (handle != 0) {
                return new Library(handle);
            }
            if (Libc.callLong("dlopen", arena.allocateFrom(SONAME).address(), RTLD_LAZY | RTLD_NOLOAD) != 0) {
                // It would be linked against the parts of the first.
                throw new ProviderUnavailableException(
                        "Cannot load " + file + ": this process has loaded another UCX already.",
                        "Give all users of UCX in one JVM the same GDA_UCX_LIBRARY.");
            }
            HANDS_OFF.forEach((variable, value) -> setVariable(arena, variable, value, true));
            setVariable(arena, "UCX_LOG_FILE", "stderr", false);
            // Looked up first, because a look-up clears the error.
            MemorySegment dlerror = Libc.function("dlerror");
            handle = Libc.callLong("dlopen", name, RTLD_LAZY);
            if (handle == 0) {
                long why = call(dlerror, 0);
                throw new ProviderUnavailableException(
                        "Cannot load UCX: " + (why == 0 ? file : text(why)) + ".", INSTALL);
            }
            return new Library(handle);
        }
    }

    /** Returns the second number of the release, as in 1.13. */
    int minor() {
        return minor;
    }

    MemorySegment function(String name) {
        try (Arena arena = Arena.ofConfined()) {
            long address =
                    Libc.callLong("dlsym", handle, arena.allocateFrom(name).address());
            if (address == 0) {
                throw new ProviderUnavailableException("The library given as UCX has no " + name + ".", INSTALL);
            }
            return MemorySegment.ofAddress(address);
        }
    }

    /** Calls a function off the data path. A {@code ucs_status_t} is the low byte of the result. */
    long call(String name, long... arguments) {
        long[] a = Arrays.copyOf(arguments, MAX_ARGUMENTS);
        return call(function(name), a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
    }

    String describe(int status) {
        return text(call("ucs_status_string", status));
    }

    static long call(MemorySegment function, long argument) {
        return call(function, argument, 0, 0, 0, 0, 0, 0);
    }

    static long call(MemorySegment function, long a, long b, long c, long d, long e, long f, long g) {
        try {
            return (long) Downcall.HANDLE.invokeExact(function, a, b, c, d, e, f, g);
        } catch (RuntimeException | Error failure) {
            throw failure;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    private static void setVariable(Arena arena, String variable, String value, boolean overwrite) {
        Libc.call(
                "setenv",
                arena.allocateFrom(variable).address(),
                arena.allocateFrom(value).address(),
                overwrite ? 1 : 0);
    }

    private static String text(long address) {
        return Libc.memoryAt(address, Integer.MAX_VALUE).getString(0);
    }

    /** One handle serves every function, as in {@link Libc}; sending takes a seventh argument and needs no errno. */
    private static final class Downcall {

        static final MethodHandle HANDLE = Linking.downcall(FunctionDescriptor.of(
                JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG));
    }
}
