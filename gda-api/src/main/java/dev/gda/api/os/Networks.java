package dev.gda.api.os;

import dev.gda.api.GdaException;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.Comparator;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** This host's IP addresses, and the settings that keep a provider to one of them. */
public final class Networks {
    /**
     * The interface, name or address by which peers reach this host. Jobs and nodes open their devices with it set to
     * the address on which they met their peers.
     */
    public static final Setting<String> BIND = Setting.text("bind", "");

    /** Whether a device must not listen on any other address than {@link #BIND}, not even of the same interface. */
    public static final Setting<Boolean> BIND_ONLY = Setting.flag("bind.only", false);

    private Networks() {}

    /** Returns the settings with {@link #BIND} set to this address. */
    public static Settings on(Settings base, InetAddress local) {
        return base.toBuilder().set(BIND.name(), local.getHostAddress()).build();
    }

    /** Returns the address that {@link #BIND} gives, by itself or by its interface, or null if it is not set. */
    public static @Nullable InetAddress bound(Settings settings) {
        String name = settings.get(BIND);
        if (name.isEmpty()) {
            return null;
        }
        List<InetAddress> ofInterface = addresses(one -> one.getName().equals(name));
        InetAddress address =
                ofInterface.isEmpty() ? new InetSocketAddress(name, 0).getAddress() : ofInterface.getFirst();
        if (address == null || address.isAnyLocalAddress()) {
            throw new GdaException("Cannot listen on '" + name
                    + "'. Set GDA_BIND to an interface, a name or an address by which all peers reach this host.");
        }
        return address;
    }

    /** Returns the addresses that may lead to other hosts, IPv4 first. */
    public static List<InetAddress> outward() {
        return addresses(Networks::isUp).stream()
                .filter(address -> !address.isLoopbackAddress())
                .toList();
    }

    /** Returns this host's interfaces that have an address, in the kernel's order. */
    public static List<NetworkInterface> interfaces() {
        try {
            return NetworkInterface.networkInterfaces()
                    .sorted(Comparator.comparingInt(NetworkInterface::getIndex))
                    .toList();
        } catch (SocketException noInterfaces) {
            return List.of();
        }
    }

    public static boolean isUp(NetworkInterface one) {
        try {
            return one.isUp();
        } catch (SocketException removed) {
            return false;
        }
    }

    private static List<InetAddress> addresses(Predicate<NetworkInterface> wanted) {
        return interfaces().stream()
                .filter(wanted)
                .flatMap(NetworkInterface::inetAddresses)
                .filter(address -> !address.isLinkLocalAddress())
                .sorted(Comparator.comparing(address -> !(address instanceof Inet4Address)))
                .toList();
    }
}
