package dev.gda.link;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;

/** Socket addresses as text and on the wire. */
public final class Addresses {
    private static final int MAX_PORT = 65535;
    private static final String FORMS = "give HOST:PORT, such as node1:29600, 10.0.0.1:29600 or [fd00::1]:29600";

    private Addresses() {}

    /** Reads {@code HOST:PORT}. The host is not looked up, since its name may not exist yet. */
    public static InetSocketAddress parse(String text) {
        int colon = text.lastIndexOf(':');
        if (colon < 1) {
            throw new IllegalArgumentException(FORMS);
        }
        try {
            int port = Integer.parseInt(text.substring(colon + 1).strip());
            return InetSocketAddress.createUnresolved(text.substring(0, colon).strip(), port);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException(FORMS, e);
        }
    }

    public static String format(InetSocketAddress address) {
        String host = address.isUnresolved()
                ? address.getHostString()
                : address.getAddress().getHostAddress();
        return (host.contains(":") && !host.startsWith("[") ? "[" + host + "]" : host) + ":" + address.getPort();
    }

    /** Looks the host up, if that has not been done. The result is unresolved if there is no such host. */
    public static InetSocketAddress resolve(InetSocketAddress address) {
        return address.isUnresolved() ? new InetSocketAddress(address.getHostString(), address.getPort()) : address;
    }

    public static void write(WireWriter out, InetSocketAddress resolved) {
        out.putBytes(resolved.getAddress().getAddress()).putInt(resolved.getPort());
    }

    public static InetSocketAddress read(WireReader in) {
        try {
            return new InetSocketAddress(InetAddress.getByAddress(in.getBytes()), in.getInt(0, MAX_PORT));
        } catch (UnknownHostException e) {
            throw in.damaged("an address has the wrong length");
        }
    }
}
