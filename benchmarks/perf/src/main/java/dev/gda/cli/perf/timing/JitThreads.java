package dev.gda.cli.perf.timing;

import java.io.IOException;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Tells whether the JIT is at work. Its own clock cannot: that moves only when a compilation ends, which takes long
 * while spinning ranks hold all the cores.
 */
final class JitThreads {
    private static final Pattern RUNNING = Pattern.compile("\\(C[12] Compiler[^)]*\\) R");
    private static final long NAP_NANOS = TimeUnit.MILLISECONDS.toNanos(5);
    private static final int MOST_NAPS = 200;

    private JitThreads() {}

    /** Leaves the core to the JIT until that has nothing to do, for up to about a second. */
    static void awaitIdle() {
        for (int naps = 0; naps < MOST_NAPS && anyRunning(); naps++) {
            LockSupport.parkNanos(NAP_NANOS);
        }
    }

    /** Waits as {@link #awaitIdle} does, and returns for how long the JIT has worked in all. */
    static long millisWhenIdle() {
        awaitIdle();
        CompilationMXBean jit = ManagementFactory.getCompilationMXBean();
        return jit == null ? 0 : jit.getTotalCompilationTime();
    }

    private static boolean anyRunning() {
        try (Stream<Path> threads = Files.list(Path.of("/proc/self/task"))) {
            return threads.anyMatch(JitThreads::isRunning);
        } catch (IOException unknown) {
            return false;
        }
    }

    private static boolean isRunning(Path thread) {
        try {
            return RUNNING.matcher(Files.readString(thread.resolve("stat"))).find();
        } catch (IOException ended) {
            return false;
        }
    }
}
