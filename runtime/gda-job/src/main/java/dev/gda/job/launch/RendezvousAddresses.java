package dev.gda.job.launch;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.os.Networks;
import dev.gda.link.Addresses;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * The two addresses of a rendezvous. Where it is not known which of rank 0's addresses other hosts reach, the rendezvous
 * listens on all, and the ranks of its own host connect by loopback; it then tells them by which one the others came.
 *
 * @param reachAt where this rank connects
 * @param listenAt where it listens, if it opens the rendezvous
 */
record RendezvousAddresses(InetSocketAddress reachAt, InetSocketAddress listenAt) {
    static RendezvousAddresses loopback(int port) {
        return at(InetAddress.getLoopbackAddress(), port);
    }

    /** Returns a free port on this host, for ranks of several hosts that will be told it. */
    static RendezvousAddresses anyPort(Settings settings) {
        InetAddress bound = Networks.bound(settings);
        if (bound == null && Networks.outward().isEmpty()) {
            throw new GdaException("Cannot join the job: it spans hosts, and this one has only loopback addresses."
                    + " Bring up its network, or set GDA_BIND.");
        }
        return bound == null ? new RendezvousAddresses(loopback(0).reachAt, new InetSocketAddress(0)) : at(bound, 0);
    }

    /** Returns the place that all ranks know by this name. */
    static RendezvousAddresses named(InetSocketAddress name, Settings settings) {
        return named(name, Addresses.resolve(name).getAddress(), Networks.outward(), Networks.bound(settings));
    }

    /** {@code found} is what the name means here, if anything yet; {@code own} are this host's outward addresses. */
    static RendezvousAddresses named(
            InetSocketAddress name, @Nullable InetAddress found, List<InetAddress> own, @Nullable InetAddress bound) {
        int port = name.getPort();
        InetSocketAddress everywhere = new InetSocketAddress(port);
        if (found == null) {
            return new RendezvousAddresses(name, everywhere);
        }
        if (!found.isLoopbackAddress()) {
            // What is not this host's own address may be a service's, which leads here.
            return own.contains(found) || found.equals(bound)
                    ? at(found, port)
                    : new RendezvousAddresses(name, everywhere);
        }
        String host = name.getHostString().toLowerCase(Locale.ROOT);
        boolean meansLoopback = host.contains("localhost") || host.startsWith("127.") || host.contains(":");
        // Many systems map their own name to a loopback address, while other hosts see the real one.
        return meansLoopback || own.isEmpty()
                ? at(found, port)
                : new RendezvousAddresses(new InetSocketAddress(bound == null ? found : bound, port), everywhere);
    }

    /** Returns the addresses for other hosts to try. That of this host's name is first, as the launcher used it. */
    List<InetAddress> offered() {
        if (!listenAt.getAddress().isAnyLocalAddress()) {
            return List.of(listenAt.getAddress());
        }
        List<InetAddress> own = new ArrayList<>(Networks.outward());
        try {
            InetAddress named = InetAddress.getLocalHost();
            own.sort(Comparator.comparing(address -> !address.equals(named)));
        } catch (UnknownHostException unnamed) {
            // The order of the interfaces will do.
        }
        return own;
    }

    private static RendezvousAddresses at(InetAddress address, int port) {
        InetSocketAddress both = new InetSocketAddress(address, port);
        return new RendezvousAddresses(both, both);
    }
}
