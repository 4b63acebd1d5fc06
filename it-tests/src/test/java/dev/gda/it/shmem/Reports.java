package dev.gda.it.shmem;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.gda.it.cli.Command;
import dev.gda.job.CheckFailedException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;

/** What the tests of the checking mode share. */
final class Reports {
    private static final Pattern LINE = Pattern.compile("(?m)^  rank .* at [\\w.$]+\\((\\w+\\.java):(\\d+)\\)$");

    private Reports() {}

    /** With the check on, and with data held for longer than a busy host can delay a test. */
    static Setup strict(Setup setup) {
        return setup.checked().with("check.hold", "10m");
    }

    static String of(Runnable job) {
        Throwable thrown = catchThrowable(job::run);
        assertThat(thrown).isInstanceOf(CheckFailedException.class);
        return thrown.getMessage();
    }

    /** Returns the source text of the lines that a report names for its operations. */
    static List<String> quotedLines(String report) {
        return LINE.matcher(report)
                .results()
                .map(match -> sourceLine(match.group(1), Integer.parseInt(match.group(2))))
                .toList();
    }

    private static String sourceLine(String file, int number) {
        try {
            Path folder = Command.ROOT.resolve("it-tests/src/test/java/dev/gda/it/shmem");
            return Files.readAllLines(folder.resolve(file)).get(number - 1).strip();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
