package dev.gda.cli;

import dev.gda.cli.perf.row.Row;
import dev.gda.cli.run.LineSink;
import dev.gda.cli.run.Terminal;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Locale;

/** Turns what the ranks print into a table or tab-separated rows, with a progress line. */
final class PerfOutput {
    private static final String COLUMNS = "%-20s %9s %14s %-7s %s";
    private static final String ERASE_LINE = "\r\033[K";

    private final Terminal terminal;
    private final boolean tsv;

    @SuppressWarnings("SystemConsoleNull") // JDK 25 gives null again where there is no terminal
    private final boolean interactive = System.console() != null;

    private boolean headed;
    private boolean progressShown;

    PerfOutput(Terminal terminal, boolean tsv) {
        this.terminal = terminal;
        this.tsv = tsv;
    }

    /** Returns the sink for the ranks' standard output. */
    LineSink rows() {
        return (_, bytes, length) -> {
            for (String line : lines(bytes, length)) {
                row(line);
            }
        };
    }

    /** Returns the sink for their standard error. */
    LineSink notes() {
        return (_, bytes, length) -> {
            for (String line : lines(bytes, length)) {
                note(line);
            }
        };
    }

    private synchronized void row(String line) throws IOException {
        Row row = Row.parse(line);
        if (row == null) {
            note(line);
            return;
        }
        eraseProgress();
        if (tsv) {
            terminal.out().println(line.substring(0, line.lastIndexOf('\t')));
            return;
        }
        if (!headed) {
            terminal.out().println(String.format(COLUMNS, "test", "size", "result", "", "garbage"));
            headed = true;
        }
        double value = row.value();
        terminal.out()
                .println(String.format(
                        COLUMNS,
                        row.test(),
                        Row.size(row.bytes()),
                        String.format(Locale.ROOT, value < 10 ? "%.3f" : "%,.1f", value),
                        row.unit(),
                        Double.isNaN(row.garbage()) ? "-" : String.format(Locale.ROOT, "%.1f B/op", row.garbage())));
    }

    private synchronized void note(String line) throws IOException {
        eraseProgress();
        if (interactive && line.startsWith(Row.PROGRESS)) {
            write(line + " ...");
            progressShown = true;
        } else {
            terminal.err().println(line);
        }
    }

    private void eraseProgress() throws IOException {
        if (progressShown) {
            write(ERASE_LINE);
            progressShown = false;
        }
    }

    private void write(String text) throws IOException {
        byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
        terminal.err().write(LineSink.LAUNCHER, bytes, bytes.length);
    }

    private static Iterable<String> lines(byte[] bytes, int length) {
        return new String(bytes, 0, length, StandardCharsets.UTF_8).lines().toList();
    }
}
