package dev.gda.api.ring;

import dev.gda.api.spi.Provider;

/** A provider that writes a NIC family's rings itself, and so can run over any back end of that family. */
public interface RingProvider extends Provider {
    /** Returns this provider over other rings, with the source's name and chosen {@link #ONLY_BY_NAME}. */
    Provider over(RingSource source);
}
