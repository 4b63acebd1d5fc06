package dev.gda.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Builds small C programs and stand-in libraries at test time. */
public final class CCompiler {
    private static final int LIMIT_SECONDS = 120;

    private CCompiler() {}

    /** Requires, in the manner of {@link Prerequisites}, that gcc finds a header. */
    public static void requireHeader(String header, String debianPackage, String... flags) {
        Prerequisites.requireProgram("gcc", "gcc");
        List<String> command = new ArrayList<>(List.of("gcc", "-M", "-include", header, "-xc", "/dev/null"));
        command.addAll(List.of(flags));
        Prerequisites.require(
                execute(command).status() == 0, header + " is not installed (Debian package: " + debianPackage + ")");
    }

    /** Compiles {@code source} into the program {@code output}, and returns that. */
    public static Path program(Path output, String source, String... flags) {
        return compile(output, source, List.of(), flags);
    }

    /** Compiles {@code source} into the shared library {@code output}, and returns that. */
    public static Path sharedLibrary(Path output, String source, String... flags) {
        return compile(output, source, List.of("-shared", "-fPIC"), flags);
    }

    /** Runs a command that must succeed, and returns its output. */
    public static String run(List<String> command) {
        Result result = execute(command);
        if (result.status() != 0) {
            throw new AssertionError(command + " exited with " + result.status() + ":\n" + result.output());
        }
        return result.output();
    }

    private static Path compile(Path output, String source, List<String> kind, String... flags) {
        Prerequisites.requireProgram("gcc", "gcc");
        Path file = output.resolveSibling(output.getFileName() + ".c");
        try {
            Files.writeString(file, source);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        List<String> command = new ArrayList<>(List.of("gcc", "-Wall", file.toString(), "-o", output.toString()));
        command.addAll(kind);
        command.addAll(List.of(flags));
        run(command);
        return output;
    }

    private static Result execute(List<String> command) {
        try {
            Path log = Files.createTempFile("gda-c", ".log");
            try {
                Process process = new ProcessBuilder(command)
                        .redirectErrorStream(true)
                        .redirectOutput(log.toFile())
                        .start();
                if (!process.waitFor(LIMIT_SECONDS, TimeUnit.SECONDS)) {
                    process.destroyForcibly();
                    throw new AssertionError(command + " did not end in " + LIMIT_SECONDS + " s");
                }
                return new Result(process.exitValue(), Files.readString(log));
            } finally {
                Files.delete(log);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new AssertionError("Interrupted while running " + command, e);
        }
    }

    private record Result(int status, String output) {}
}
