package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.spi.ProviderUnavailableException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.stream.LongStream;

/**
 * Calls libc functions whose arguments are integers and pointers. On 64-bit Linux those all travel in the same
 * registers, so one downcall handle serves every function; a handle per signature would add tens of milliseconds to
 * start-up.
 */
public final class Libc {
    public static final int EPERM = 1;
    public static final int ENOENT = 2;
    public static final int EINTR = 4;
    public static final int EAGAIN = 11;
    public static final int ENOMEM = 12;
    public static final int EFAULT = 14;
    public static final int EMFILE = 24;
    public static final int NONBLOCK_AND_CLOEXEC = 0x80800;
    public static final int SHUT_RDWR = 2;

    private static final int RTLD_DEFAULT = 0;
    private static final int MAX_ARGUMENTS = 6;

    private Libc() {}

    /** Checks that native calls can be made, and says how to allow them if not. */
    @SuppressWarnings("restricted")
    public static void requireAccess() {
        String system = System.getProperty("os.name", "");
        if (!system.equals("Linux") || !System.getProperty("os.arch", "").contains("64")) {
            throw new ProviderUnavailableException(
                    "GDA needs 64-bit Linux, and this is " + system + " on " + System.getProperty("os.arch") + ".",
                    "Run it in a Linux container or virtual machine.");
        }
        try {
            var _ = MemorySegment.NULL.reinterpret(0);
        } catch (IllegalCallerException e) {
            Module module = Libc.class.getModule();
            throw new ProviderUnavailableException(
                    "The JVM denies GDA native access.",
                    "Start it with --enable-native-access=" + (module.isNamed() ? module.getName() : "ALL-UNNAMED")
                            + ".",
                    e);
        }
    }

    /** Looks a function up, for {@link #invoke}. */
    public static MemorySegment function(String name) {
        requireAccess();
        return Linker.nativeLinker()
                .defaultLookup()
                .find(name)
                .orElseThrow(() -> new GdaException("This C library has no " + name + ". Use glibc 2.28 or later."));
    }

    /** Calls a function that returns an {@code int}. Gives the negated errno where it returns -1. */
    public static int call(String name, long... arguments) {
        return (int) call(name, true, arguments);
    }

    /** Calls a function that returns a {@code long} or a pointer. Gives the negated errno where it returns -1. */
    public static long callLong(String name, long... arguments) {
        return call(name, false, arguments);
    }

    /** Returns memory that C owns. Nothing checks that it exists. */
    @SuppressWarnings("restricted")
    public static MemorySegment memoryAt(long address, long bytes) {
        return MemorySegment.ofAddress(address).reinterpret(bytes);
    }

    /** Returns memory that a native library owns, as a segment that ends with {@code arena}. */
    @SuppressWarnings("restricted")
    public static MemorySegment memoryAt(long address, long bytes, Arena arena) {
        return MemorySegment.ofAddress(address).reinterpret(bytes, arena, null);
    }

    /** Returns scratch memory for {@link #invoke}, for one thread at a time. */
    public static MemorySegment newCallState(Arena arena) {
        return arena.allocate(Linker.Option.captureStateLayout());
    }

    /** Calls without allocating and returns the raw result; {@link #errno} reads {@code state} afterwards. */
    public static long invoke(
            MemorySegment function, MemorySegment state, long a, long b, long c, long d, long e, long f) {
        try {
            return (long) Downcall.HANDLE.invokeExact(function, state, a, b, c, d, e, f);
        } catch (RuntimeException | Error failure) {
            throw failure;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    /**
     * Calls a function that leaves nothing in errno. Capturing errno allocates until the optimising compiler has run; this
     * never does. The arena of {@code function} cannot close during the call.
     */
    public static long invoke(MemorySegment function, long a, long b, long c) {
        try {
            return (long) PlainDowncall.HANDLE.invokeExact(function, a, b, c);
        } catch (RuntimeException | Error failure) {
            throw failure;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    /** As the form without errno, with six arguments. The arena of {@code held} cannot close during the call. */
    static long invokeHolding(
            MemorySegment held, MemorySegment function, long a, long b, long c, long d, long e, long f) {
        try {
            return (long) HoldingDowncall.HANDLE.invokeExact(function, a, b, c, d, e, f, held);
        } catch (RuntimeException | Error failure) {
            throw failure;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    /**
     * Sets a variable of the native environment, for a library that reads it while it loads. libc's {@code setenv} frees
     * the list that another thread's {@code getenv} may be walking; this publishes a new list, and frees nothing.
     */
    public static synchronized void setEnvironment(String name, String value, boolean overwrite) {
        MemorySegment environ;
        try (Arena arena = Arena.ofConfined()) {
            long present = callLong("getenv", arena.allocateFrom(name).address());
            if (present != 0 && (!overwrite || text(present).equals(value))) {
                return;
            }
            environ = memoryAt(
                    callLong(
                            "dlsym", RTLD_DEFAULT, arena.allocateFrom("environ").address()),
                    Long.BYTES);
        }
        MemorySegment old = memoryAt(environ.get(JAVA_LONG, 0), Integer.MAX_VALUE);
        LongStream.Builder entries = LongStream.builder();
        for (int i = 0; old.address() != 0 && old.getAtIndex(JAVA_LONG, i) != 0; i++) {
            if (!text(old.getAtIndex(JAVA_LONG, i)).startsWith(name + "=")) {
                entries.add(old.getAtIndex(JAVA_LONG, i));
            }
        }
        entries.add(Arena.global().allocateFrom(name + "=" + value).address()).add(0);
        MemorySegment list =
                Arena.global().allocateFrom(JAVA_LONG, entries.build().toArray());
        // A reader that sees the new list also sees its entries.
        JAVA_LONG.varHandle().setRelease(environ, 0L, list.address());
    }

    /** Returns a string that C owns. */
    public static String text(long address) {
        return memoryAt(address, Integer.MAX_VALUE).getString(0);
    }

    public static int errno(MemorySegment state) {
        return state.get(JAVA_INT, Downcall.ERRNO_OFFSET);
    }

    /** Returns the system's words for an errno of either sign, with the number. */
    public static String describe(long errno) {
        long number = errno < 0 ? -errno : errno;
        return text(callLong("strerror", number)) + " (errno " + number + ")";
    }

    private static long call(String name, boolean returnsInt, long[] arguments) {
        MemorySegment function = function(name);
        long[] all = Arrays.copyOf(arguments, MAX_ARGUMENTS);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment state = newCallState(arena);
            long raw = invoke(function, state, all[0], all[1], all[2], all[3], all[4], all[5]);
            long result = returnsInt ? (int) raw : raw;
            return result == -1 ? -errno(state) : result;
        }
    }

    /** The function ignores the last argument. */
    private static final class HoldingDowncall {
        @SuppressWarnings("restricted")
        static final MethodHandle HANDLE = Linker.nativeLinker()
                .downcallHandle(FunctionDescriptor.of(
                        JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, ADDRESS));
    }

    private static final class PlainDowncall {
        @SuppressWarnings("restricted")
        static final MethodHandle HANDLE =
                Linker.nativeLinker().downcallHandle(FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG));
    }

    /** Apart from the rest, so that {@link #requireAccess} can explain a refusal before this fails to initialise. */
    private static final class Downcall {
        @SuppressWarnings("restricted")
        static final MethodHandle HANDLE = Linker.nativeLinker()
                .downcallHandle(
                        FunctionDescriptor.of(
                                JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG),
                        Linker.Option.captureCallState("errno"));

        static final long ERRNO_OFFSET =
                Linker.Option.captureStateLayout().byteOffset(MemoryLayout.PathElement.groupElement("errno"));
    }
}
