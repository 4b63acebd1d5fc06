package dev.gda.rdmacore;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.os.Libc;
import dev.gda.api.spi.ProviderUnavailableException;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** Turns libibverbs' bare numbers into a cause and a cure. */
final class RdmaErrors {
    private static final long KIB = 1024;

    /** Linux's numbers, under their C names. */
    static final class Linux {
        static final int EFAULT = 14;
        static final int ENOSPC = 28;
        static final int ENOSYS = 38;
        static final int RLIMIT_MEMLOCK = 8;
        static final int CAP_IPC_LOCK = 14;

        private Linux() {}
    }

    private RdmaErrors() {}

    static ProviderUnavailableException noDevice(int errno) {
        String why = switch (errno) {
            case 0 -> "libibverbs lists none";
            case Linux.ENOSYS -> "the kernel has no RDMA support loaded";
            default -> "listing them failed with " + Libc.describe(errno);
        };
        return new ProviderUnavailableException(
                "There is no RDMA device: " + why + ".",
                "If the host has such a NIC, load its driver and ib_uverbs, install ibverbs-providers, and in a"
                        + " container pass /dev/infiniband in. Otherwise use the ucx provider.");
    }

    static void requireQuery(RdmaLibrary.Result result, String what) {
        if (result.status() != 0) {
            throw new ProviderUnavailableException(
                    "Cannot query " + what + ": " + Libc.describe(result.status()) + ".",
                    "Look for the driver's complaint in 'dmesg'.");
        }
    }

    static void requireFreed(RdmaLibrary.Result result, String what) {
        if (result.status() != 0) {
            throw new GdaException("Cannot free " + what + ": " + Libc.describe(result.status())
                    + ". Look for the driver's complaint in 'dmesg'.");
        }
    }

    /** For a call that pins memory, which queues do too. */
    static GdaException refused(String action, int errno, String otherCure) {
        boolean outOfMemory = errno == Libc.ENOMEM || errno == Libc.EPERM || errno == Libc.EAGAIN;
        long limit = outOfMemory ? lockLimit() : -1;
        String cure = limit < 0
                ? otherCure
                : "This process may lock " + limit + " bytes (RLIMIT_MEMLOCK) and has "
                        + statusValue("VmPin:", 10) * KIB + " pinned; memory counts once for each NIC. Raise the limit"
                        + " with 'ulimit -l unlimited', systemd's LimitMEMLOCK=infinity or Docker's --ulimit"
                        + " memlock=-1, or use less memory.";
        String why = errno == 0 ? "the driver gives no reason" : Libc.describe(errno);
        return new GdaException("Cannot " + action + ": " + why + ". " + cure);
    }

    /** Returns a negative number if no limit applies. */
    private static long lockLimit() {
        // Capabilities held in a container's user namespace do not lift the limit.
        boolean privileged = (statusValue("CapEff:", 16) >> Linux.CAP_IPC_LOCK & 1) != 0
                && procFile("uid_map").contains("4294967295");
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment limits = arena.allocate(JAVA_LONG, 2);
            return privileged || Libc.call("getrlimit", Linux.RLIMIT_MEMLOCK, limits.address()) < 0
                    ? -1
                    : limits.get(JAVA_LONG, 0);
        }
    }

    private static long statusValue(String label, int radix) {
        return procFile("status")
                .lines()
                .filter(line -> line.startsWith(label))
                .mapToLong(line -> Long.parseUnsignedLong(
                        line.substring(label.length()).replace("kB", "").strip(), radix))
                .sum();
    }

    private static String procFile(String name) {
        try {
            return Files.readString(Path.of("/proc/thread-self", name), StandardCharsets.ISO_8859_1);
        } catch (IOException noProc) {
            return "";
        }
    }
}
