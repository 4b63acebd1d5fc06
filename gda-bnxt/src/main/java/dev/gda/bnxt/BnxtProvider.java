package dev.gda.bnxt;

import dev.gda.ring.RingProvider;

/** The {@code bnxt} provider, for Broadcom Thor2 NICs. */
public final class BnxtProvider extends RingProvider {
    public BnxtProvider() {
        super(new BnxtFormat(), new BnxtSource());
    }
}
