package dev.gda.cli.perf.timing;

/** How a row is given. The work of one operation is a number of steps, or for {@link #GBS} of bytes. */
public enum Unit {
    NS("ns"),
    MOPS("Mops/s"),
    /** 10^9 bytes a second. */
    GBS("GB/s"),
    /** The share of one core; the work is the time that passed. */
    PERCENT("%core");

    private final String label;

    Unit(String label) {
        this.label = label;
    }

    public String label() {
        return label;
    }

    public double value(double work, double nanos) {
        return switch (this) {
            case NS -> nanos / work;
            case MOPS -> work * 1e3 / nanos;
            case GBS -> work / nanos;
            case PERCENT -> 100 * nanos / work;
        };
    }
}
