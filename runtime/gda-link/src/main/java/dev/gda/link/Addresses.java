package dev.gda.link;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Socket addresses as text and on the wire. */
public final class Addresses {
    public static final int MAX_PORT = 65535;

    private static final String FORMS = "give HOST:PORT, such as node1:29600, 10.0.0.1:29600 or [fd00::1]:29600";

    private Addresses() {}

    /** Reads {@code HOST:PORT}. The host is not looked up, since its name may not exist yet. */
    public static InetSocketAddress parse(String text) {
        // An IPv6 address needs its brackets, or its last group would pass for the port.
        Matcher parts = Pattern.compile("(?:\\[([^\\[\\]\\s]+)]|([^:\\[\\]/\\s]+))\\s*:\\s*([0-9]{1,5})")
                .matcher(text.strip());
        if (!parts.matches() || Integer.parseInt(parts.group(3)) > MAX_PORT) {
            throw new IllegalArgumentException(FORMS);
        }
        return InetSocketAddress.createUnresolved(
                parts.group(parts.group(1) == null ? 2 : 1), Integer.parseInt(parts.group(3)));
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
