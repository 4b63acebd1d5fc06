package dev.gda.sim.queue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;

/** One golden vector. The files are those that the providers' tests use. */
record Row(String family, Map<String, String> columns) {
    static List<Row> all(String family, String kind) {
        Path usual = Path.of(System.getProperty("gda.test.root"), "gda-" + family, "src/test/resources/vectors");
        Path file = Path.of(System.getProperty("gda.vectors", usual.toString()), family + "-" + kind + ".tsv");
        try {
            List<String[]> lines = Files.readAllLines(file).stream()
                    .filter(line -> !line.isBlank() && !line.startsWith("#"))
                    .map(line -> line.split("\t"))
                    .toList();
            return lines.stream()
                    .skip(1)
                    .map(line -> of(family, lines.getFirst(), line))
                    .toList();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static Row of(String family, String[] names, String[] values) {
        Map<String, String> columns = new HashMap<>();
        for (int i = 0; i < names.length; i++) {
            columns.put(names[i], values[i]);
        }
        return new Row(family, columns);
    }

    String text(String column) {
        return columns.get(column);
    }

    boolean has(String column) {
        return !text(column).equals("-");
    }

    long number(String column) {
        String text = text(column);
        return text.startsWith("0x") ? Long.parseUnsignedLong(text.substring(2), 16) : Long.parseUnsignedLong(text);
    }

    int integer(String column) {
        return (int) number(column);
    }

    byte[] bytes(String column) {
        return has(column) ? HexFormat.of().parseHex(text(column)) : new byte[0];
    }

    @Override
    public String toString() {
        return family + " " + text("name");
    }
}
