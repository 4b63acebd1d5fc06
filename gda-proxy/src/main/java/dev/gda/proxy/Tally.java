package dev.gda.proxy;

/** The live form of {@link ProxyCounters}. Only the proxy thread writes it. */
final class Tally {
    long commands;
    long batches;
    long stalls;
    long errors;
    long emulatedAtomics;

    Tally copy() {
        Tally copy = new Tally();
        copy.commands = commands;
        copy.batches = batches;
        copy.stalls = stalls;
        copy.errors = errors;
        copy.emulatedAtomics = emulatedAtomics;
        return copy;
    }
}
