package dev.gda.sim.shape;

import org.jspecify.annotations.Nullable;

/**
 * One NIC of a pretended host.
 *
 * @param number its rail; the front-end NIC comes after the others
 * @param pciAddress null unless the host is a server
 * @param network equal for NICs that reach each other, or {@link #NO_NETWORK}
 * @param down whether its port says that it has no link
 */
public record Card(
        String name, int number, String family, @Nullable String pciAddress, int network, boolean down) {
    /** Its port is up, but nothing gets through. */
    public static final int NO_NETWORK = -1;

    static final int FRONT_END_NETWORK = -2;
}
