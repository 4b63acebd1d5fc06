package dev.gda.ucx.ucp;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.os.Libc;
import dev.gda.api.os.Linking;
import dev.gda.api.os.NativeLibrary;
import dev.gda.api.spi.ProviderUnavailableException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** libucp, loaded so that it leaves the JVM alone. */
public final class Ucp {
    public static final String SONAME = "libucp.so.0";

    /** The oldest minor release of UCX 1 that is supported. */
    static final int OLDEST = 13;

    /** This release looks for a route to a loopback peer's host id, as if that were its IP address. */
    private static final int WITHOUT_LOOPBACK = 20;

    // From sys/socket.h and netinet/in.h.
    private static final int AF_INET = 2;
    private static final int AF_INET6 = 10;
    private static final int SOCKADDR_BYTES = 128;
    private static final int SIN_ADDR = 4;
    private static final int SIN6_ADDR = 8;

    private static final String INSTALL = "Install UCX 1." + OLDEST + " or later (Debian: libucx0; conda-forge: ucx),"
            + " or set GDA_UCX_LIBRARY to the path of " + SONAME + ".";

    /**
     * UCX reads these while it is being loaded. Otherwise it takes the signals that the JVM uses for null checks,
     * division and stack overflow, takes SIGHUP, and patches mmap and malloc.
     */
    private static final Map<String, String> LEAVE_JVM_ALONE =
            Map.of("UCX_ERROR_SIGNALS", "", "UCX_DEBUG_SIGNO", "0", "UCX_MEM_EVENTS", "no");

    private final NativeLibrary library;
    private final int minor;
    private final String name;

    private Ucp(NativeLibrary library) {
        this.library = library;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment parts = arena.allocate(JAVA_INT, 3);
            call("ucp_get_version", parts.address(), parts.address() + 4, parts.address() + 8);
            int major = parts.getAtIndex(JAVA_INT, 0);
            minor = parts.getAtIndex(JAVA_INT, 1);
            name = "UCX " + major + "." + minor + "." + parts.getAtIndex(JAVA_INT, 2);
            if (major != 1 || minor < OLDEST) {
                throw new ProviderUnavailableException(name + " is not supported.", INSTALL);
            }
        }
    }

    /** Synchronized because the environment belongs to the process, and ranks may be threads. */
    public static synchronized Ucp load(String file) {
        if (!NativeLibrary.isLoaded(file)) {
            if (NativeLibrary.isLoaded(SONAME)) {
                // It would be linked against the parts of the first.
                throw new ProviderUnavailableException(
                        "Cannot load " + file + ": this process has loaded another UCX already.",
                        "Give all users of UCX in one JVM the same GDA_UCX_LIBRARY.");
            }
            LEAVE_JVM_ALONE.forEach((variable, value) -> Libc.setEnvironment(variable, value, true));
            Libc.setEnvironment("UCX_LOG_FILE", "stderr", false);
        }
        return new Ucp(NativeLibrary.load(file, INSTALL));
    }

    public boolean connectsOverLoopback() {
        return minor != WITHOUT_LOOPBACK;
    }

    /** Returns the address that the TCP transport takes for a device, or null if that is no interface that is up. */
    public @Nullable InetAddress addressOf(String device) {
        MemorySegment lookUp = library.find("ucs_netif_get_addr");
        try (Arena arena = Arena.ofConfined()) {
            long interfaceName =
                    arena.allocateFrom(UcpConfig.interfaceOf(device)).address();
            MemorySegment found = arena.allocate(SOCKADDR_BYTES, Long.BYTES);
            for (int family : device.endsWith(UcpConfig.IPV6) ? List.of(AF_INET6) : List.of(AF_INET, AF_INET6)) {
                if (lookUp != null
                        && (byte) NativeLibrary.invoke(lookUp, interfaceName, family, found.address(), 0)
                                == UcpAbi.UCS_OK) {
                    MemorySegment bytes = family == AF_INET ? found.asSlice(SIN_ADDR, 4) : found.asSlice(SIN6_ADDR, 16);
                    return InetAddress.getByAddress(bytes.toArray(JAVA_BYTE));
                }
            }
            return null;
        } catch (UnknownHostException wrongLength) {
            throw new AssertionError(wrongLength);
        }
    }

    @Override
    public String toString() {
        return name;
    }

    /** Returns the second number of the release, as in 1.13. */
    int minor() {
        return minor;
    }

    MemorySegment function(String name) {
        return library.function(name);
    }

    /** Calls a function off the data path. A {@code ucs_status_t} is the low byte of the result. */
    long call(String name, long... arguments) {
        return library.call(name, arguments);
    }

    String describe(int status) {
        return Libc.text(call("ucs_status_string", status));
    }

    static long call(MemorySegment function, long argument) {
        return call(function, argument, 0, 0, 0, 0, 0, 0);
    }

    /** Calls any C function of up to seven words, without allocating. */
    public static long call(MemorySegment function, long a, long b, long c, long d, long e, long f, long g) {
        try {
            return (long) Downcall.HANDLE.invokeExact(function, a, b, c, d, e, f, g);
        } catch (RuntimeException | Error failure) {
            throw failure;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    /** One handle serves the data path, as in {@link Libc}; sending takes a seventh argument and needs no errno. */
    private static final class Downcall {
        static final MethodHandle HANDLE = Linking.downcall(FunctionDescriptor.of(
                JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG));
    }
}
