package dev.gda.proxy;

import dev.gda.proxy.posting.LiveCounters;

/** What a proxy thread had done when {@link ProxyDevice#counters} was called, give or take one batch. Immutable. */
public final class ProxyCounters {
    private final LiveCounters counts;

    ProxyCounters(LiveCounters copy) {
        counts = copy;
    }

    /** Returns the commands taken from rings. */
    public long commands() {
        return counts.commands;
    }

    /** Returns the runs of commands taken together. Each rings a queue pair's doorbell once. */
    public long batches() {
        return counts.batches;
    }

    /** Returns how often a command had to stay in its ring, since it could not be posted yet. */
    public long stalls() {
        return counts.stalls;
    }

    /** Returns the commands that failed or were dropped, and the peers' messages that were refused. */
    public long errors() {
        return counts.errors;
    }

    /** Returns the atomics applied for peers. */
    public long emulatedAtomics() {
        return counts.emulatedAtomics;
    }

    @Override
    public String toString() {
        return commands() + " commands in " + batches() + " batches, " + stalls() + " stalls, " + errors() + " errors, "
                + emulatedAtomics() + " emulated atomics";
    }
}
