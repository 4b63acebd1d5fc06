package dev.gda.ucx;

import dev.gda.api.Settings;
import dev.gda.api.os.Networks;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.ucx.ucp.Ucp;
import dev.gda.ucx.ucp.UcpConfig;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Chooses and checks the network interface that UCX's TCP transport listens and sends on. */
final class Interfaces {
    private Interfaces() {}

    /** Returns the device on the network that the peers met on, unless UCX's own variable says otherwise. */
    static String choose(Ucp ucp, Settings settings) {
        InetAddress local = Networks.bound(settings);
        String listed = System.getenv().getOrDefault("UCX_NET_DEVICES", "").strip();
        if (local == null || (!local.isLoopbackAddress() && !listed.isEmpty() && !listed.equals("all"))) {
            return UcpConfig.ANY_DEVICE;
        }
        NetworkInterface holder = holderOf(local);
        String device = holder == null
                ? UcpConfig.ANY_DEVICE
                : holder.getName()
                        + (local instanceof Inet6Address && !local.isLoopbackAddress() ? UcpConfig.IPV6 : "");
        if (settings.get(Networks.BIND_ONLY) && !local.isLoopbackAddress() && !local.equals(ucp.addressOf(device))) {
            throw new ProviderUnavailableException(
                    "UCX can listen only on an interface's first address, which " + local.getHostAddress() + " is not.",
                    "Listen on that one or on all, or allow UCX that one by naming the interface in GDA_DEVICES.");
        }
        return device;
    }

    static void require(Ucp ucp, String device) {
        String name = UcpConfig.interfaceOf(device);
        List<NetworkInterface> all = Networks.interfaces();
        NetworkInterface named = all.stream()
                .filter(one -> one.getName().equals(name))
                .findFirst()
                .orElse(null);
        if (named == null || !Networks.isUp(named)) {
            throw new ProviderUnavailableException(
                    "The network interface " + name + (named == null ? " is missing or has no address." : " is down."),
                    "Bring it up, or set GDA_DEVICES to one of "
                            + all.stream().map(NetworkInterface::getName).toList() + ".");
        }
        if (!ucp.connectsOverLoopback() && named.inetAddresses().anyMatch(InetAddress::isLoopbackAddress)) {
            throw new ProviderUnavailableException(
                    ucp + " cannot connect over loopback.",
                    "Use a UCX other than 1.20, or shm within a host, or name another interface in GDA_DEVICES.");
        }
    }

    private static @Nullable NetworkInterface holderOf(InetAddress local) {
        return Networks.interfaces().stream()
                .filter(one -> one.inetAddresses()
                        .anyMatch(own -> own.equals(local) || (own.isLoopbackAddress() && local.isLoopbackAddress())))
                .findFirst()
                .orElse(null);
    }
}
