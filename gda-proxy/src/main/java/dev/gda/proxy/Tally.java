package dev.gda.proxy;

/** The live form of {@link ProxyCounters}. Only the proxy thread writes it. */
final class Tally {
    long commands;
    long batches;
    long stalls;
    long errors;
    long emulatedAtomics;
}
