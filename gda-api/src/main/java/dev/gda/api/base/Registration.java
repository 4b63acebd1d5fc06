package dev.gda.api.base;

import dev.gda.api.wire.WireWriter;

/** A provider's side of a local region. */
public interface Registration {
    /** Returns the local key, in host order. */
    int key();

    /** Writes what the peer's {@link AbstractDevice#importMemory} needs. */
    void describe(WireWriter out);

    /** Deregisters. Called once; no remote access may land after it returns. */
    void release();
}
