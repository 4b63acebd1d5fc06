package dev.gda.testing.ring;

import dev.gda.api.Status;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;

/** One row of a file of golden vectors, whose head explains its columns. */
public final class Vector {
    private final Map<String, String> cells;

    private Vector(Map<String, String> cells) {
        this.cells = cells;
    }

    /**
     * Reads a file from the folder that {@code -Dgda.vectors} names, relative to the checkout, or else from the test's
     * own resources.
     */
    public static List<Vector> read(Class<?> test, String file) {
        return read(test, file, System.getProperty("gda.vectors", ""));
    }

    /** Reads the test's own file whatever {@code -Dgda.vectors} says, for a test that needs particular rows. */
    public static List<Vector> readOwn(Class<?> test, String file) {
        return read(test, file, "");
    }

    private static List<Vector> read(Class<?> test, String file, String folder) {
        Path root = Path.of(System.getProperty("gda.test.root", ""));
        try (InputStream in = folder.isBlank()
                ? test.getResourceAsStream("/vectors/" + file)
                : Files.newInputStream(root.resolve(folder).resolve(file))) {
            List<String[]> lines = new String(in.readAllBytes(), StandardCharsets.UTF_8)
                    .lines()
                    .filter(line -> !line.isBlank() && !line.startsWith("#"))
                    .map(line -> line.split("\t", -1))
                    .toList();
            if (lines.size() < 2) {
                throw new IllegalArgumentException(file + " has no rows");
            }
            List<Vector> rows = new ArrayList<>();
            for (String[] line : lines.subList(1, lines.size())) {
                rows.add(of(lines.getFirst(), line));
            }
            return rows;
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot read " + file + "; -Dgda.vectors is '" + folder + "'", e);
        }
    }

    /** Returns whether the column is used in this row. */
    public boolean has(String column) {
        return !text(column).equals("-");
    }

    public String text(String column) {
        String cell = cells.get(column);
        if (cell == null) {
            throw new IllegalArgumentException("There is no column " + column + " in " + cells.keySet());
        }
        return cell;
    }

    /** Returns an unsigned number, or 0 for an unused column. */
    public long number(String column) {
        String cell = text(column);
        return !has(column)
                ? 0
                : cell.startsWith("0x") ? Long.parseUnsignedLong(cell.substring(2), 16) : Long.parseUnsignedLong(cell);
    }

    /** Returns the low 32 bits of a number. */
    public int integer(String column) {
        return (int) number(column);
    }

    public boolean flag(String column) {
        return number(column) != 0;
    }

    public byte[] bytes(String column) {
        return has(column) ? HexFormat.of().parseHex(text(column)) : new byte[0];
    }

    /** Reads a failure's {@code enum ibv_wc_status}. */
    public Status status(String column) {
        return switch (integer(column)) {
            case 1 -> Status.LOCAL_LENGTH;
            case 2 -> Status.LOCAL_OPERATION;
            case 4 -> Status.LOCAL_PROTECTION;
            case 5 -> Status.FLUSHED;
            case 6 -> Status.MEMORY_MANAGEMENT;
            case 7 -> Status.BAD_RESPONSE;
            case 8 -> Status.LOCAL_ACCESS;
            case 9 -> Status.REMOTE_INVALID_REQUEST;
            case 10 -> Status.REMOTE_ACCESS;
            case 11 -> Status.REMOTE_OPERATION;
            case 12 -> Status.RETRIES_EXCEEDED;
            case 13 -> Status.RECEIVER_NOT_READY;
            case 16 -> Status.REMOTE_ABORT;
            case 21 -> Status.GENERAL;
            default -> throw new IllegalArgumentException(this + " has the unexpected status " + text(column));
        };
    }

    @Override
    public String toString() {
        return text("name");
    }

    private static Vector of(String[] columns, String[] line) {
        if (line.length != columns.length) {
            throw new IllegalArgumentException(line[0] + " has " + line.length + " cells, not " + columns.length);
        }
        Map<String, String> cells = new HashMap<>();
        for (int i = 0; i < columns.length; i++) {
            cells.put(columns[i].strip(), line[i].strip());
        }
        return new Vector(cells);
    }
}
