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

/**
 * The second half of {@code benchmarks/report}. Takes the fresh rows, the file of all rows and the folder of the docs;
 * merges the rows, and writes the table and the plot.
 */
public class Figures {
    private static final String BEGIN = "<!-- figures: written by benchmarks/report -->\n";
    private static final String END = "<!-- end of figures -->";

    /** A line that ratios.awk writes. {@code other} is NaN if nothing was measured beside it. */
    record Row(
            String mode,
            String test,
            long bytes,
            String unit,
            double ours,
            double other,
            String ratio,
            String target,
            String verdict,
            String versus) {
        static Row parse(String line) {
            String[] f = line.split("\t", -1);
            double other = f[5].isEmpty() ? Double.NaN : Double.parseDouble(f[5]);
            return new Row(
                    f[0], f[1], Long.parseLong(f[2]), f[3], Double.parseDouble(f[4]), other, f[6], f[7], f[8], f[9]);
        }

        boolean isPlotted() {
            return test.endsWith("_sweep");
        }
    }

    public static void main(String[] args) throws IOException {
        List<Row> rows = merge(Path.of(args[0]), Path.of(args[1]));
        Path page = Path.of(args[2], "performance.md");
        String text = Files.readString(page);
        int begin = text.indexOf(BEGIN), end = text.indexOf(END);
        if (begin < 0 || end < begin) {
            throw new IllegalStateException(page + " has lost the lines " + BEGIN.strip() + " and " + END);
        }
        Files.writeString(page, text.substring(0, begin) + BEGIN + table(rows) + text.substring(end));
        Files.writeString(
                Path.of(args[2], "by-size.svg"),
                Plot.svg(rows.stream().filter(Row::isPlotted).toList()));
    }

    /** A fresh row takes the old one's place, whether it is better or worse. */
    static List<Row> merge(Path fresh, Path all) throws IOException {
        Map<List<?>, String> lines = new LinkedHashMap<>();
        for (Path file : Files.exists(all) ? List.of(all, fresh) : List.of(fresh)) {
            for (String line : Files.readAllLines(file)) {
                Row row = Row.parse(line);
                lines.put(List.of(row.mode(), row.test(), row.bytes()), line);
            }
        }
        Files.write(all, lines.values());
        return lines.values().stream()
                .map(Row::parse)
                .sorted(Comparator.comparing(Row::mode))
                .toList();
    }

    static String table(List<Row> rows) throws IOException {
        return "Measured on " + host() + ".\n\n"
                + "| Over | Test | Size | GDA | Other | Ratio | Target | The other is |\n|---|---|--:|--:|--:|--:|---|---|\n"
                + rows.stream()
                        .filter(row -> !row.isPlotted())
                        .map(Figures::line)
                        .collect(Collectors.joining());
    }

    static String line(Row row) {
        String target = row.target().replace("<=", "at most").replace(">=", "at least");
        String verdict = row.verdict().equals("MISSED") ? "**missed**" : row.verdict();
        return "| %s | `%s` | %s | %s | %s | %s | %s | %s |\n"
                .formatted(
                        row.mode(),
                        row.test(),
                        row.bytes() == 0 ? "" : size(row.bytes()),
                        quantity(row.ours(), row.unit()),
                        quantity(row.other(), row.unit()),
                        row.ratio(),
                        verdict.isEmpty() ? target : target + ": " + verdict,
                        row.versus());
    }

    static String size(long bytes) {
        return bytes % (1 << 20) == 0
                ? (bytes >> 20) + " MiB"
                : bytes % 1024 == 0 ? (bytes >> 10) + " KiB" : bytes + " B";
    }

    /** Gives three digits, which is more than a launch repeats. */
    static String quantity(double value, String unit) {
        if (Double.isNaN(value)) {
            return "";
        }
        if (unit.equals("ns") && value >= 1e3) {
            return value >= 1e6 ? quantity(value / 1e6, "ms") : quantity(value / 1e3, "µs");
        }
        return new BigDecimal(value, new MathContext(3)).stripTrailingZeros().toPlainString() + " " + unit;
    }

    static String host() throws IOException {
        String processor = Files.readAllLines(Path.of("/proc/cpuinfo")).stream()
                .filter(line -> line.startsWith("model name"))
                .map(line -> line.substring(line.indexOf(':') + 1).strip())
                .findFirst()
                .orElse(System.getProperty("os.arch"));
        return processor + ", " + Runtime.getRuntime().availableProcessors() + " processors, Java " + Runtime.version();
    }
}
