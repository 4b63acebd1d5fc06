package dev.gda.proxy;

/** What a proxy thread had done when {@link ProxyDevice#counters} was called, give or take one batch. Immutable. */
public final class ProxyCounters {
    private final Tally tally;

    ProxyCounters(Tally running) {
        tally = running.copy();
    }

    /** Returns the commands taken from rings. */
    public long commands() {
        return tally.commands;
    }

    /** Returns the runs of commands taken together. Each rings a queue pair's doorbell once. */
    public long batches() {
        return tally.batches;
    }

    /** Returns how often a command had to stay in its ring, since it could not be posted yet. */
    public long stalls() {
        return tally.stalls;
    }

    /** Returns the commands that failed or were dropped, and the peers' messages that were refused. */
    public long errors() {
        return tally.errors;
    }

    /** Returns the atomics applied for peers. */
    public long emulatedAtomics() {
        return tally.emulatedAtomics;
    }

    @Override
    public String toString() {
        return commands() + " commands in " + batches() + " batches, " + stalls() + " stalls, " + errors() + " errors, "
                + emulatedAtomics() + " emulated atomics";
    }
}
