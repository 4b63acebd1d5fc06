import java.io.IOException;
import java.math.BigDecimal;
import java.math.MathContext;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The second half of {@code benchmarks/report}. Takes a suite's results and the folder of the docs, and writes the suite's
 * table and the plot. The results' first line names the machine.
 */
public class Figures {
    private static final String END = "<!-- end of figures -->";

    /** One side's launches. {@code median} is NaN if there were none. */
    record Spread(double median, double least, double greatest, boolean unsteady) {
        static Spread parse(String[] f, int at) {
            return f[at].isEmpty()
                    ? new Spread(Double.NaN, Double.NaN, Double.NaN, false)
                    : new Spread(
                            Double.parseDouble(f[at]),
                            Double.parseDouble(f[at + 1]),
                            Double.parseDouble(f[at + 2]),
                            !f[at + 3].isEmpty());
        }

        String text(String unit) {
            if (Double.isNaN(median) || least == greatest) {
                return quantity(median, unit);
            }
            double scale = scale(median, unit);
            return "%s (%s to %s)%s"
                    .formatted(
                            quantity(median, unit),
                            digits(least / scale),
                            digits(greatest / scale),
                            unsteady ? " **!**" : "");
        }
    }

    /** A line that ratios.awk writes. */
    record Row(
            String mode,
            int ranks,
            String test,
            long bytes,
            String unit,
            int launches,
            Spread ours,
            Spread other,
            String ratio,
            String target,
            String verdict,
            String versus) {
        static Row parse(String line) {
            String[] f = line.split("\t", -1);
            return new Row(
                    f[0],
                    Integer.parseInt(f[1]),
                    f[2],
                    Long.parseLong(f[3]),
                    f[4],
                    Integer.parseInt(f[5]),
                    Spread.parse(f, 6),
                    Spread.parse(f, 10),
                    f[14],
                    f[15],
                    f[16],
                    f[17]);
        }

        boolean isPlotted() {
            return test.endsWith("_sweep");
        }

        /** A row that is only there for another to stand beside shows in that one. */
        boolean isListed() {
            return !isPlotted() && !(ratio.isEmpty() && target.isEmpty());
        }
    }

    public static void main(String[] args) throws IOException {
        Path results = Path.of(args[0]), page = Path.of(args[1], "performance.md");
        List<String> lines = latest(Files.readAllLines(results));
        Files.write(results, lines);
        List<Row> rows = lines.stream()
                .skip(1)
                .map(Row::parse)
                .sorted(Comparator.comparing(Row::mode).thenComparing(Row::ranks))
                .toList();

        String suite = results.getFileName().toString().replace(".tsv", "");
        String marker = "<!-- figures of " + suite + ": written by benchmarks/report -->";
        String text = Files.readString(page);
        int begin = text.indexOf(marker), end = text.indexOf(END, begin);
        if (begin < 0 || end < 0) {
            throw new IllegalStateException(page + " needs the lines " + marker + " and " + END);
        }
        String table = table(lines.getFirst().substring(2), rows);
        Files.writeString(page, text.substring(0, begin) + marker + "\n" + table + text.substring(end));
        List<Row> plotted = rows.stream().filter(Row::isPlotted).toList();
        if (!plotted.isEmpty()) {
            Files.writeString(Path.of(args[1], "by-size.svg"), Plot.svg(plotted));
        }
    }

    /** A later row takes an earlier one's place, whether it is better or worse. */
    static List<String> latest(List<String> lines) {
        Map<List<String>, String> byRow = new LinkedHashMap<>();
        for (String line : lines) {
            byRow.put(Stream.of(line.split("\t")).limit(4).toList(), line);
        }
        return List.copyOf(byRow.values());
    }

    static String table(String machine, List<Row> rows) {
        return "Measured on " + machine + ".\n\n"
                + "| Over | Ranks | Test | Size | Launches | GDA | Other | Ratio | Target | The other is |\n"
                + "|---|--:|---|--:|--:|--:|--:|--:|---|---|\n"
                + rows.stream().filter(Row::isListed).map(Figures::line).collect(Collectors.joining());
    }

    static String line(Row row) {
        String target = row.target().replace("<=", "at most").replace(">=", "at least");
        String verdict = row.verdict().equals("MISSED") ? "**missed**" : row.verdict();
        return "| %s | %d | `%s` | %s | %d | %s | %s | %s | %s | %s |\n"
                .formatted(
                        row.mode(),
                        row.ranks(),
                        row.test(),
                        row.bytes() == 0 ? "" : size(row.bytes()),
                        row.launches(),
                        row.ours().text(row.unit()),
                        row.other().text(row.unit()),
                        row.ratio(),
                        verdict.isEmpty() ? target : target + ": " + verdict,
                        row.versus());
    }

    static String size(long bytes) {
        return bytes % (1 << 20) == 0
                ? (bytes >> 20) + " MiB"
                : bytes % 1024 == 0 ? (bytes >> 10) + " KiB" : bytes + " B";
    }

    static String quantity(double value, String unit) {
        if (Double.isNaN(value)) {
            return "";
        }
        double scale = scale(value, unit);
        return digits(value / scale) + " " + (scale == 1 ? unit : scale == 1e3 ? "µs" : scale == 1e6 ? "ms" : "s");
    }

    static double scale(double value, String unit) {
        return !unit.equals("ns") || value < 1e3 ? 1 : value < 1e6 ? 1e3 : value < 1e9 ? 1e6 : 1e9;
    }

    /** Gives three digits, which is more than a launch repeats. */
    static String digits(double value) {
        return new BigDecimal(value, new MathContext(3)).stripTrailingZeros().toPlainString();
    }
}
