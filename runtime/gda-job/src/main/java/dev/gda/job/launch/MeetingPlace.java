package dev.gda.job.launch;

import dev.gda.api.GdaException;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.link.Addresses;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.net.UnknownHostException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * The two addresses of a rendezvous. A rank offers its peers the local address by which it reaches the rendezvous, so
 * in a job across hosts that must not be a loopback one.
 *
 * @param reachAt where this rank connects
 * @param listenAt where it listens, if it opens the rendezvous
 */
public record MeetingPlace(InetSocketAddress reachAt, InetSocketAddress listenAt) {
    private static final Setting<String> BIND = Setting.text("bind", "");

    /** Returns the address that the setting {@code bind} gives, by itself or by its interface, or null if none. */
    public static @Nullable InetAddress bound(Settings settings) {
        String name = settings.get(BIND);
        if (name.isEmpty()) {
            return null;
        }
        List<InetAddress> ofInterface = addresses(name);
        InetAddress address =
                ofInterface.isEmpty() ? new InetSocketAddress(name, 0).getAddress() : ofInterface.getFirst();
        if (address == null || address.isAnyLocalAddress()) {
            throw new GdaException("Cannot open the rendezvous on '" + name
                    + "'. Set GDA_BIND to an interface, a name or an address by which all ranks reach this host.");
        }
        return address;
    }

    static MeetingPlace loopback(int port) {
        return at(InetAddress.getLoopbackAddress(), port);
    }

    /** Returns a free port on this host, for ranks that will be told it. */
    static MeetingPlace anywhere(boolean oneHost, Settings settings) {
        if (oneHost) {
            return loopback(0);
        }
        InetAddress bound = bound(settings);
        InetAddress address = bound == null ? outward() : bound;
        if (address == null) {
            throw new GdaException("Cannot join the job: it spans hosts, and this one has only loopback addresses."
                    + " Bring up its network, or set GDA_BIND.");
        }
        return at(address, 0);
    }

    /** Returns the place that all ranks know by this name. */
    static MeetingPlace named(InetSocketAddress name, Settings settings) {
        List<InetAddress> own = addresses("");
        InetAddress bound = bound(settings);
        if (bound != null) {
            own.addFirst(bound);
        }
        return named(name, Addresses.resolve(name).getAddress(), own);
    }

    /** {@code found} is what the name means here, if anything yet; {@code own} are this host's addresses, best first. */
    static MeetingPlace named(InetSocketAddress name, @Nullable InetAddress found, List<InetAddress> own) {
        int port = name.getPort();
        InetSocketAddress everywhere = new InetSocketAddress(port);
        if (found == null) {
            return new MeetingPlace(name, everywhere);
        }
        if (!found.isLoopbackAddress()) {
            // What is not this host's own address may be a service's, which leads here.
            return own.contains(found) ? at(found, port) : new MeetingPlace(name, everywhere);
        }
        String host = name.getHostString().toLowerCase(Locale.ROOT);
        boolean meansLoopback = host.contains("localhost") || host.startsWith("127.") || host.contains(":");
        // Many systems map their own name to a loopback address, while other hosts see the real one.
        return meansLoopback || own.isEmpty()
                ? at(found, port)
                : new MeetingPlace(new InetSocketAddress(own.getFirst(), port), everywhere);
    }

    private static MeetingPlace at(InetAddress address, int port) {
        InetSocketAddress both = new InetSocketAddress(address, port);
        return new MeetingPlace(both, both);
    }

    /** Prefers the address of this host's name, as that is how the launcher reached it. */
    private static @Nullable InetAddress outward() {
        List<InetAddress> own = addresses("");
        try {
            InetAddress named = InetAddress.getLocalHost();
            if (own.contains(named)) {
                return named;
            }
        } catch (UnknownHostException unnamed) {
            // The interfaces will do.
        }
        return own.isEmpty() ? null : own.getFirst();
    }

    /** Returns the addresses of one interface, or of all that lead outwards; IPv4 first. */
    private static List<InetAddress> addresses(String interfaceName) {
        List<InetAddress> addresses = new ArrayList<>();
        try {
            for (NetworkInterface one : NetworkInterface.networkInterfaces()
                    .sorted(Comparator.comparingInt(NetworkInterface::getIndex))
                    .toList()) {
                if (interfaceName.isEmpty()
                        ? one.isUp() && !one.isLoopback()
                        : one.getName().equals(interfaceName)) {
                    one.inetAddresses()
                            .filter(address -> !address.isLinkLocalAddress())
                            .forEach(addresses::add);
                }
            }
        } catch (SocketException noInterfaces) {
            return addresses;
        }
        addresses.sort(Comparator.comparing(address -> !(address instanceof Inet4Address)));
        return addresses;
    }
}
