package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.LongSupplier;

/**
 * Refuses what would take this process too near its limits on mappings and descriptors. Some of each are left over,
 * because the JVM dies when it cannot map a thread's stack or more heap. Thread-safe.
 */
public final class HostLimits {
    /** What the JVM is always left. */
    private static final long MAPPINGS_FOR_JVM = 1024;

    // What a new allocation must also leave, so that existing ones can still be imported and connected.
    private static final long SPARE_MAPPINGS = 2 * MAPPINGS_FOR_JVM;
    private static final long SPARE_DESCRIPTORS = 16;

    private static final int RLIMIT_NOFILE = 7;
    private static final long UNKNOWN = Integer.MAX_VALUE;

    private static final Budget MAPPINGS = new Budget("mappings", "vm.max_map_count", HostLimits::freeMappings);
    private static final Budget DESCRIPTORS = new Budget("descriptors", "'ulimit -n'", HostLimits::freeDescriptors);

    private HostLimits() {}

    /**
     * Call it before setting up something that takes this many, now or at its first use.
     *
     * @param action what follows "Cannot" in the error
     * @throws GdaException with the cure, if they are not free
     */
    public static void require(String action, long mappings, long descriptors) {
        MAPPINGS.take(action, mappings, SPARE_MAPPINGS);
        DESCRIPTORS.take(action, descriptors, SPARE_DESCRIPTORS);
    }

    /** For using what has been set up, which may take the spare. */
    static void requireMapping(String action) {
        MAPPINGS.take(action, 1, MAPPINGS_FOR_JVM);
    }

    private static long freeMappings() {
        try (BufferedReader limit = Files.newBufferedReader(Path.of("/proc/sys/vm/max_map_count"));
                InputStream maps = Files.newInputStream(Path.of(MappedRange.MAPS))) {
            long free = Long.parseLong(limit.readLine());
            byte[] buffer = new byte[1 << 16];
            for (int bytes; (bytes = maps.read(buffer)) > 0; ) {
                for (int i = 0; i < bytes; i++) {
                    free -= buffer[i] == '\n' ? 1 : 0;
                }
            }
            return free;
        } catch (IOException unreadable) {
            return UNKNOWN;
        }
    }

    /** Returns {@code ulimit -n}. */
    public static long mostDescriptors() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment limits = arena.allocate(JAVA_LONG, 2);
            Libc.call("getrlimit", RLIMIT_NOFILE, limits.address());
            return limits.get(JAVA_LONG, 0);
        }
    }

    private static long freeDescriptors() {
        String[] open = new File("/proc/self/fd").list();
        return open == null ? UNKNOWN : mostDescriptors() - open.length;
    }

    /** Counting takes time in proportion to what is in use, so between counts this goes by what it has granted. */
    private static final class Budget {
        /** A count is trusted for this many times as long as it took. */
        private static final int TRUST = 30;

        private final String things;
        private final String setting;
        private final LongSupplier count;
        private long free;
        private long trustedUntil = System.nanoTime();

        Budget(String things, String setting, LongSupplier count) {
            this.things = things;
            this.setting = setting;
            this.count = count;
        }

        synchronized void take(String action, long wanted, long spare) {
            long start = System.nanoTime();
            if (free - wanted < spare || start - trustedUntil >= 0) {
                free = count.getAsLong();
                trustedUntil = start + TRUST * (System.nanoTime() - start);
            }
            if (wanted > 0 && free - wanted < spare) {
                throw new GdaException("Cannot " + action + ": this process has only " + free + " " + things
                        + " left, and needs " + wanted + " besides " + spare + " to keep running. Raise " + setting
                        + ", or close what is not needed.");
            }
            free -= wanted;
        }
    }
}
