package dev.gda.sim.nic;

import dev.gda.sim.shape.Card;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/** Which simulated NIC reaches which. Thread-safe. */
public final class Cables {
    private record End(String host, int nic) {}

    private static final List<End> CUT = new CopyOnWriteArrayList<>();

    private Cables() {}

    /** Cuts the cable of a pretended host's NIC for the requests of this process, until the result is run. */
    public static Runnable cut(String host, int nic) {
        End end = new End(host, nic);
        CUT.add(end);
        return () -> CUT.remove(end);
    }

    /** Returns null if a request gets through. */
    static @Nullable String whyUnreachable(SimAddress from, SimAddress to) {
        if (from.nic() == to.nic()) {
            return null;
        } else if (isCut(from) || isCut(to)) {
            return "the cable of NIC " + (isCut(from) ? from.rail() + " is cut" : to.rail() + " of the peer is cut");
        } else if (from.network() != to.network()) {
            return "the rails are isolated, so NIC " + from.rail() + " does not reach NIC " + to.rail();
        }
        return null;
    }

    private static boolean isCut(SimAddress end) {
        return end.network() == Card.NO_NETWORK || (!CUT.isEmpty() && CUT.contains(new End(end.host(), end.rail())));
    }
}
