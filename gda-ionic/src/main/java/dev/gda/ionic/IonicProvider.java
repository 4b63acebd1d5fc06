package dev.gda.ionic;

import dev.gda.ring.RingProvider;

/** The {@code ionic} provider, for AMD Pensando Pollara NICs. */
public final class IonicProvider extends RingProvider {
    public IonicProvider() {
        super(new IonicFormat(), new IonicSource());
    }
}
