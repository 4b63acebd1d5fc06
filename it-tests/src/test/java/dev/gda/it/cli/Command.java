package dev.gda.it.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.testing.Eventually;
import dev.gda.testing.Installation;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Runs a command, above all the real {@code gda} script, which then uses the tests' classes and builds nothing. */
public final class Command {
    public static final Path ROOT = Path.of(System.getProperty("gda.test.root"));
    public static final String GDA = Installation.command(ROOT).toString();

    private final ProcessBuilder builder;
    private String input = "";

    /** How a command ended. */
    public record Result(int status, String out, String err) {
        /** Fails unless the status is 0. */
        public Result succeeded() {
            assertThat(status)
                    .as("status of a command that printed%n%s%n%s", out, err)
                    .isZero();
            return this;
        }

        public List<String> lines() {
            return out.lines().toList();
        }

        public String lastError() {
            return err.lines().reduce("", (_, line) -> line);
        }
    }

    private Command(List<String> words) {
        builder = new ProcessBuilder(words);
        builder.environment().keySet().removeIf(name -> name.startsWith("GDA_") || name.endsWith("JAVA_OPTIONS"));
        env("JAVA_HOME", System.getProperty("java.home"));
        if (!Installation.PAYS || !words.contains(GDA)) {
            env("GDA_CLASSPATH", System.getProperty("java.class.path"));
        }
        env("GDA_CACHE", ROOT.resolve("it-tests/target/gda-cache"));
    }

    public static Command of(Object... words) {
        return new Command(Stream.of(words).map(Command::word).toList());
    }

    /** Makes a {@code gda} command. A class among the arguments stands for its name. */
    public static Command gda(Object... arguments) {
        List<Object> words = new ArrayList<>(List.of(arguments));
        if (words.getFirst().equals("run")) {
            // Short-lived ranks start sooner so.
            words.addAll(1, List.of("-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"));
        }
        words.addFirst(GDA);
        return of(words.toArray());
    }

    /** Sets a variable, or with null removes it. */
    public Command env(String name, Object value) {
        builder.environment().compute(name, (_, _) -> value == null ? null : value.toString());
        return this;
    }

    public Command in(Path folder) {
        builder.directory(folder.toFile());
        return this;
    }

    public Command input(String text) {
        input = text;
        return this;
    }

    public Result run() {
        try (Running running = start()) {
            return running.await();
        }
    }

    public Running start() {
        try {
            return new Running();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static String word(Object word) {
        return word instanceof Class<?> type ? type.getName() : word.toString();
    }

    /** A started command. Closing it kills what is left of it. */
    public final class Running implements AutoCloseable {
        private final Path in = Files.writeString(Files.createTempFile("command", ".in"), input);
        private final Path out = Files.createTempFile("command", ".out");
        private final Path err = Files.createTempFile("command", ".err");
        private final Process process = builder.redirectInput(in.toFile())
                .redirectOutput(out.toFile())
                .redirectError(err.toFile())
                .start();

        private Running() throws IOException {}

        public Process process() {
            return process;
        }

        public String errorsSoFar() {
            return read(err);
        }

        /** Waits until so many lines of output start with {@code prefix}, and returns the rest of each, sorted. */
        public List<String> awaitLines(String prefix, int count) {
            List<String> found = new ArrayList<>();
            Eventually.await(count + " lines with " + prefix, () -> {
                boolean alive = process.isAlive();
                found.clear();
                read(out)
                        .lines()
                        .filter(line -> line.startsWith(prefix))
                        .sorted()
                        .forEach(line -> found.add(line.substring(prefix.length())));
                assertThat(alive || found.size() >= count)
                        .as("it ended too soon:%n%s", read(err))
                        .isTrue();
                return found.size() >= count;
            });
            return found;
        }

        /** Waits for the end, until the test's time limit interrupts it. */
        public Result await() {
            try {
                process.waitFor();
            } catch (InterruptedException e) {
                throw new AssertionError(builder.command() + " did not end:\n" + read(out) + read(err), e);
            }
            return new Result(process.exitValue(), read(out), read(err));
        }

        @Override
        public void close() {
            if (process.isAlive()) {
                process.descendants().forEach(ProcessHandle::destroyForcibly);
                process.destroyForcibly();
            }
            Stream.of(in, out, err).forEach(file -> file.toFile().delete());
        }

        private static String read(Path file) {
            try {
                return new String(Files.readAllBytes(file), StandardCharsets.UTF_8);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
