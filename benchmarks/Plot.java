import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;

/** Draws results by message size as SVG: a panel for each mode and test, with both axes logarithmic. */
final class Plot {
    private static final int COLUMNS = 2;
    private static final int PANEL_WIDTH = 480, PANEL_HEIGHT = 290, LEGEND_HEIGHT = 30;
    private static final int LEFT = 85, RIGHT = 450, TOP = 35, BOTTOM = 255;
    private static final String OURS = "stroke='#0b62c4'", OTHER = "stroke='#c4610b' stroke-dasharray='6 4'";

    private final StringBuilder svg = new StringBuilder();

    private Plot() {}

    static String svg(List<Figures.Row> rows) {
        Map<String, List<Figures.Row>> panels = new LinkedHashMap<>();
        for (Figures.Row row : rows) {
            String title = row.test().replace("_sweep", "") + " over " + row.mode() + " ("
                    + (row.unit().equals("ns") ? "lower" : "higher") + " is better)";
            panels.computeIfAbsent(title, _ -> new ArrayList<>()).add(row);
        }
        Plot plot = new Plot();
        plot.add(
                "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' font-size='12'>",
                COLUMNS * PANEL_WIDTH, LEGEND_HEIGHT + Math.ceilDiv(panels.size(), COLUMNS) * PANEL_HEIGHT);
        plot.add("<rect width='100%%' height='100%%' fill='white'/>");
        plot.legend(LEFT, OURS, "GDA for Java");
        plot.legend(LEFT + 160, OTHER, "the best of Open MPI's OpenSHMEM and MPI");
        int index = 0;
        for (Map.Entry<String, List<Figures.Row>> panel : panels.entrySet()) {
            plot.add(
                    "<g transform='translate(%d %d)'>",
                    index % COLUMNS * PANEL_WIDTH, LEGEND_HEIGHT + index++ / COLUMNS * PANEL_HEIGHT);
            plot.new Panel(panel.getValue()).draw(panel.getKey());
            plot.add("</g>");
        }
        plot.add("</svg>");
        return plot.svg.toString();
    }

    private void legend(int x, String style, String name) {
        add("<path d='M%d 16h30' stroke-width='2' %s/><text x='%d' y='20'>%s</text>", x, style, x + 36, name);
    }

    private void add(String format, Object... values) {
        svg.append(String.format(Locale.ROOT, format, values)).append('\n');
    }

    private final class Panel {
        private final List<Figures.Row> rows;
        private final int lowestPower;
        private final int highestPower;

        Panel(List<Figures.Row> rows) {
            double[] powers = rows.stream()
                    .flatMapToDouble(row ->
                            DoubleStream.of(row.ours().median(), row.other().median()))
                    .filter(value -> value > 0)
                    .map(Math::log10)
                    .sorted()
                    .toArray();
            this.rows = rows;
            lowestPower = (int) Math.floor(powers[0]);
            highestPower = (int) Math.floor(powers[powers.length - 1]) + 1;
        }

        void draw(String title) {
            add("<text x='%d' y='22' font-size='14' font-weight='bold'>%s</text>", LEFT, title);
            for (int power = lowestPower; power <= highestPower; power++) {
                double value = Math.pow(10, power);
                add("<path d='M%d %.1fH%d' stroke='#ddd'/>", LEFT, y(value), RIGHT);
                String label = Figures.quantity(value, rows.getFirst().unit());
                add("<text x='%d' y='%.1f' text-anchor='end'>%s</text>", LEFT - 6, y(value) + 4, label);
            }
            for (Figures.Row row : rows) {
                String label = Figures.size(row.bytes());
                add("<text x='%.1f' y='%d' text-anchor='middle'>%s</text>", x(row), BOTTOM + 18, label);
            }
            curve(row -> row.other().median(), OTHER);
            curve(row -> row.ours().median(), OURS);
        }

        private void curve(ToDoubleFunction<Figures.Row> value, String style) {
            String points = rows.stream()
                    .filter(row -> value.applyAsDouble(row) > 0)
                    .map(row -> String.format(Locale.ROOT, "%.1f,%.1f", x(row), y(value.applyAsDouble(row))))
                    .collect(Collectors.joining(" "));
            add("<polyline points='%s' fill='none' stroke-width='2' %s/>", points, style);
        }

        private double x(Figures.Row row) {
            double least = rows.getFirst().bytes();
            return LEFT
                    + (RIGHT - LEFT)
                            * Math.log(row.bytes() / least)
                            / Math.log(rows.getLast().bytes() / least);
        }

        private double y(double value) {
            return BOTTOM - (BOTTOM - TOP) * (Math.log10(value) - lowestPower) / (highestPower - lowestPower);
        }
    }
}
