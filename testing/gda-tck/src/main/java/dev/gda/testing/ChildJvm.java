package dev.gda.testing;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** Another JVM, spoken to in lines. Its output and errors are merged. Closing it kills it. */
public final class ChildJvm implements AutoCloseable {
    /** Flags for a JVM that starts fast and stays small. */
    public static final List<String> LIGHT = List.of(
            "--enable-native-access=ALL-UNNAMED",
            "-XX:+UseSerialGC",
            "-XX:-UsePerfData",
            "-XX:TieredStopAtLevel=1",
            "-Dslf4j.internal.verbosity=error");

    /** The property that names a file of flags which give a child its classes, in place of this JVM's class path. */
    public static final String CLASSES = "gda.test.classes";

    private final Process process;
    private final BlockingQueue<Optional<String>> lines = new LinkedBlockingQueue<>();
    private final StringBuilder output = new StringBuilder();
    private final Thread reader;

    /** Runs {@code java} with exactly these arguments, and with {@code environment} added to this process's. */
    public ChildJvm(List<String> javaArguments, Map<String, String> environment) {
        this(List.of(), javaArguments, environment);
    }

    private ChildJvm(List<String> wrapper, List<String> javaArguments, Map<String, String> environment) {
        List<String> command = new ArrayList<>(javaArguments);
        command.addFirst(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(0, wrapper);
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        builder.environment().putAll(environment);
        try {
            process = builder.start();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        reader = Thread.ofPlatform().daemon().name("child-output").start(this::read);
    }

    public static ChildJvm start(Class<?> main, String... arguments) {
        return start(List.of(), Map.of(), main.getName(), arguments);
    }

    /** Runs a class on this JVM's class path, with {@link #LIGHT}, this JVM's {@code gda.*} properties and flags. */
    public static ChildJvm start(
            List<String> flags, Map<String, String> environment, String main, String... arguments) {
        return startUnder(List.of(), flags, environment, main, arguments);
    }

    /** As {@link #start(List, Map, String, String...)}, behind a command that ends by executing its arguments. */
    public static ChildJvm startUnder(
            List<String> wrapper,
            List<String> flags,
            Map<String, String> environment,
            String main,
            String... arguments) {
        List<String> all = new ArrayList<>(LIGHT);
        for (String name : System.getProperties().stringPropertyNames()) {
            if (name.startsWith("gda.")) {
                all.add("-D" + name + "=" + System.getProperty(name));
            }
        }
        all.addAll(flags);
        String classes = System.getProperty(CLASSES);
        all.addAll(classes == null ? List.of("-cp", System.getProperty("java.class.path")) : List.of("@" + classes));
        all.add(main);
        all.addAll(List.of(arguments));
        return new ChildJvm(wrapper, all, environment);
    }

    public long pid() {
        return process.pid();
    }

    public void send(String line) {
        try {
            process.getOutputStream().write((line + "\n").getBytes(StandardCharsets.UTF_8));
            process.getOutputStream().flush();
        } catch (IOException e) {
            throw new AssertionError("The child no longer reads. It printed:\n" + output(), e);
        }
    }

    /** Skips to the next line that starts with {@code prefix}, and returns the rest of it. */
    public String expect(String prefix) {
        try {
            while (true) {
                Optional<String> line = lines.poll(Eventually.PATIENCE.toSeconds(), TimeUnit.SECONDS);
                if (line == null || line.isEmpty()) {
                    throw new AssertionError("The child never printed '" + prefix + "', only:\n" + output());
                }
                if (line.get().startsWith(prefix)) {
                    return line.get().substring(prefix.length()).strip();
                }
            }
        } catch (InterruptedException e) {
            throw new AssertionError("Interrupted. The child printed:\n" + output(), e);
        }
    }

    /** Waits for the end, and returns the exit status. */
    public int awaitExit() {
        try {
            if (!process.waitFor(Eventually.PATIENCE)) {
                throw new AssertionError("The child does not end. It printed:\n" + output());
            }
            var _ = reader.join(Eventually.PATIENCE);
            return process.exitValue();
        } catch (InterruptedException e) {
            throw new AssertionError("Interrupted. The child printed:\n" + output(), e);
        }
    }

    /** Waits for exit status 0, and returns all that was printed. */
    public String awaitSuccess() {
        int status = awaitExit();
        if (status != 0) {
            throw new AssertionError("The child ended with status " + status + ". It printed:\n" + output());
        }
        return output();
    }

    public String output() {
        synchronized (output) {
            return output.toString();
        }
    }

    /** Sends a signal by name, such as {@code STOP}. */
    public void signal(String name) {
        try {
            new ProcessBuilder("sh", "-c", "kill -" + name + " " + pid())
                    .start()
                    .waitFor();
        } catch (IOException | InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    /** Sends SIGKILL, and waits for it to take effect. */
    public void kill() {
        process.destroyForcibly();
        process.onExit().join();
    }

    @Override
    public void close() {
        kill();
    }

    private void read() {
        try (BufferedReader in = process.inputReader(StandardCharsets.UTF_8)) {
            for (String line = in.readLine(); line != null; line = in.readLine()) {
                synchronized (output) {
                    output.append(line).append('\n');
                }
                lines.add(Optional.of(line));
            }
        } catch (IOException killed) {
            // Killing the process closes the stream.
        }
        lines.add(Optional.empty());
    }
}
