package dev.gda.testing;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Assumptions;

/** What a test needs from the machine. Where it is missing the test is skipped with the reason, but in CI it fails. */
public final class Prerequisites {
    private Prerequisites() {}

    public static void require(boolean present, String reason) {
        if (present) {
            return;
        }
        if (System.getenv("CI") != null) {
            Assertions.fail("CI must run every test, but " + reason);
        }
        System.err.println("Skipping a test: " + reason);
        Assumptions.abort(reason);
    }

    /** Requires a program on the PATH. */
    public static void requireProgram(String program, String debianPackage) {
        require(
                Arrays.stream(System.getenv().getOrDefault("PATH", "").split(File.pathSeparator))
                        .anyMatch(folder -> Files.isExecutable(Path.of(folder, program))),
                program + " is not on the PATH (Debian package: " + debianPackage + ")");
    }
}
