package dev.gda.cli.perf;

import java.util.List;

/** One rank of {@code gda perf}. Any launcher can start it, with the names of tests as arguments. */
public final class PerfMain {
    private PerfMain() {}

    public static void main(String[] args) {
        Families.select(List.of(args)).forEach(Family::run);
    }
}
