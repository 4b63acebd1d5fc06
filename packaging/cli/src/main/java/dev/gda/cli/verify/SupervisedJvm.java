package dev.gda.cli.verify;

import dev.gda.api.Settings;
import dev.gda.api.os.Libc;
import dev.gda.cli.run.Program;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** A JVM that may crash or hang. All that it prints goes into the report, and so does the reason for such an end. */
final class SupervisedJvm implements AutoCloseable {
    private static final int SIGQUIT = 3;
    private static final Duration TIME_TO_DUMP = Duration.ofSeconds(1);

    private final Report report;
    private final Duration limit;
    private final Path crashLog;
    private final Process process;
    private final BlockingQueue<Optional<String>> lines = new LinkedBlockingQueue<>(1024);
    private long stepStart = System.nanoTime();
    private boolean timedOut;

    /** {@code limit} is how long one step may take; zero means for ever. */
    SupervisedJvm(Program program, Settings settings, Duration limit, Report report) throws IOException {
        this.report = report;
        this.limit = limit;
        crashLog = Files.createTempFile("gda-verify", ".log");
        crashLog.toFile().deleteOnExit();
        List<String> flags = List.of(
                "-XX:ErrorFile=" + crashLog.toString().replace("%", "%%"),
                "-XX:-CreateCoredumpOnCrash",
                "-Dstdout.encoding=UTF-8");
        process = new ProcessBuilder(program.with(flags, program.arguments()).command(settings))
                .redirectInput(new File("/dev/null"))
                .redirectErrorStream(true)
                .start();
        Thread.ofPlatform().daemon().start(this::readOutput);
    }

    /** Starts the time limit anew. */
    void beginStep() {
        stepStart = System.nanoTime();
    }

    /** Returns the next line, or null once the JVM has ended or has been stopped at the limit. */
    @Nullable
    String nextLine() throws IOException, InterruptedException {
        long left = limit.isZero() ? Long.MAX_VALUE : limit.toNanos() - (System.nanoTime() - stepStart);
        String line = take(left);
        if (line == null && !process.waitFor(TIME_TO_DUMP)) {
            timedOut = true;
            Libc.call("kill", process.pid(), SIGQUIT);
            long start = System.nanoTime();
            while (take(TIME_TO_DUMP.toNanos() - (System.nanoTime() - start)) != null) {}
        }
        return line;
    }

    /** After the last line: says why the JVM ended before its work did. */
    String describeEnd() throws IOException {
        if (timedOut) {
            return "no end within the time limit";
        }
        List<String> log = Files.readAllLines(crashLog, StandardCharsets.ISO_8859_1);
        // The rest shows registers and memory, which may hold the user's data.
        for (String line : log.stream()
                .takeWhile(text -> !text.startsWith("Registers:") && !text.contains("P R O C E S S"))
                .toList()) {
            report.add(line);
        }
        return (log.isEmpty() ? "the JVM ended" : "the JVM crashed") + " with status " + process.exitValue();
    }

    boolean succeeded() {
        return !timedOut && process.exitValue() == 0;
    }

    @Override
    public void close() {
        process.descendants().forEach(ProcessHandle::destroyForcibly);
        process.destroyForcibly();
    }

    private @Nullable String take(long nanos) throws IOException, InterruptedException {
        Optional<String> line = nanos <= 0 ? null : lines.poll(nanos, TimeUnit.NANOSECONDS);
        if (line == null || line.isEmpty()) {
            return null;
        }
        report.add(line.get());
        return line.get();
    }

    private void readOutput() {
        try {
            try (BufferedReader in = process.inputReader(StandardCharsets.UTF_8)) {
                for (String line = in.readLine(); line != null; line = in.readLine()) {
                    lines.put(Optional.of(line));
                }
            } catch (IOException killed) {
                // Killing the process closes the stream.
            }
            lines.put(Optional.empty());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }
}
