package dev.gda.proxy.posting;

/** The live form of {@code ProxyCounters}. Only the proxy thread writes it. */
public final class LiveCounters {
    public long commands;
    public long batches;
    public long stalls;
    public long errors;
    public long emulatedAtomics;

    public LiveCounters copy() {
        LiveCounters copy = new LiveCounters();
        copy.commands = commands;
        copy.batches = batches;
        copy.stalls = stalls;
        copy.errors = errors;
        copy.emulatedAtomics = emulatedAtomics;
        return copy;
    }
}
