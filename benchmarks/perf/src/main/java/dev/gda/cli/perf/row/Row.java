package dev.gda.cli.perf.row;

import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * One result, as a rank passes it to the command in a line of its output.
 *
 * @param garbage the heap bytes that one operation allocates, or NaN if that is not known
 */
public record Row(String test, long bytes, double value, String unit, double garbage) {
    /** Starts the lines on standard error that tell what is being measured. */
    public static final String PROGRESS = "measuring ";

    private static final int FIELDS = 5;

    /** Returns null if the line is no row. */
    public static @Nullable Row parse(String line) {
        String[] fields = line.split("\t", -1);
        return fields.length != FIELDS
                ? null
                : new Row(
                        fields[0],
                        Long.parseLong(fields[1]),
                        Double.parseDouble(fields[2]),
                        fields[3],
                        Double.parseDouble(fields[4]));
    }

    public static void announce(String test, long bytes) {
        System.err.println(PROGRESS + test + (bytes == 0 ? "" : ", " + size(bytes)));
    }

    /** Returns a size for people; nothing for zero. */
    public static String size(long bytes) {
        if (bytes % 1024 != 0) {
            return bytes + " B";
        }
        return bytes == 0 ? "" : bytes % (1 << 20) == 0 ? (bytes >> 20) + " MiB" : (bytes >> 10) + " KiB";
    }

    public void print() {
        System.out.println(String.format(Locale.ROOT, "%s\t%d\t%.3f\t%s\t%.1f", test, bytes, value, unit, garbage));
    }
}
