package dev.gda.api.os;

import dev.gda.api.GdaException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** How much memory this process can still touch before the kernel kills something. */
public final class HostMemory {
    private static final long UNKNOWN = Long.MAX_VALUE;
    private static final long KIB = 1024;

    private final Path root;

    /** Reads {@code proc} and {@code sys} under {@code root}. */
    HostMemory(Path root) {
        this.root = root;
    }

    /** Returns the host's physical memory in bytes. */
    public static long total() {
        return new HostMemory(Path.of("/")).meminfo("MemTotal:");
    }

    /** Returns the lesser of what the host and this process's cgroups have free. */
    public static long available() {
        return new HostMemory(Path.of("/")).free();
    }

    /** Throws unless {@code bytes} are free. {@code what} is the request in words. */
    public static void require(long bytes, String what) {
        long available = available();
        if (bytes > available) {
            throw new GdaException("Cannot allocate " + what + ": this host and cgroup have only " + available
                    + " bytes free. Ask for less, free some memory, or raise the container's limit.");
        }
    }

    long free() {
        long free = meminfo("MemAvailable:");
        for (String line : lines(root.resolve("proc/self/cgroup"))) {
            String[] fields = line.split(":", 3);
            if (fields.length == 3 && fields[1].isEmpty()) {
                free = Math.min(free, cgroupFree("", fields[2], "memory.max", "memory.current", ""));
            } else if (fields.length == 3 && List.of(fields[1].split(",", -1)).contains("memory")) {
                free = Math.min(
                        free,
                        cgroupFree("memory", fields[2], "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"));
            }
        }
        return free;
    }

    /** Any ancestor may hold the tightest limit, and in a container only the top of the path exists. */
    private long cgroupFree(String controller, String group, String limitFile, String usageFile, String statPrefix) {
        Path top = root.resolve("sys/fs/cgroup").resolve(controller);
        long free = UNKNOWN;
        for (Path at = top.resolve("." + group).normalize(); at != null && at.startsWith(top); at = at.getParent()) {
            long limit = number(lines(at.resolve(limitFile)), "", UNKNOWN);
            if (limit < UNKNOWN / 2) {
                List<String> statistics = lines(at.resolve("memory.stat"));
                long reclaimable = number(statistics, statPrefix + "inactive_file ", 0)
                        + number(statistics, statPrefix + "active_file ", 0);
                free = Math.min(free, Math.max(0, limit - number(lines(at.resolve(usageFile)), "", 0) + reclaimable));
            }
        }
        return free;
    }

    private long meminfo(String label) {
        return number(lines(root.resolve("proc/meminfo")), label, UNKNOWN / KIB) * KIB;
    }

    private static long number(List<String> lines, String label, long otherwise) {
        for (String line : lines) {
            if (line.startsWith(label)) {
                try {
                    return Long.parseLong(line.substring(label.length()).strip().split(" ", 2)[0]);
                } catch (NumberFormatException unlimited) {
                    return otherwise;
                }
            }
        }
        return otherwise;
    }

    private static List<String> lines(Path file) {
        try {
            return Files.readAllLines(file);
        } catch (IOException absent) {
            return List.of();
        }
    }
}
