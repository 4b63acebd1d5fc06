package dev.gda.ucx.ucp;

import java.util.HashMap;
import java.util.Map;

/**
 * What a device changes in UCX's configuration. All else is left to the {@code UCX_*} variables.
 *
 * @param largestMessage the most bytes in an active message, header included. Both ends must agree on it.
 */
public record UcpConfig(String device, String transports, int largestMessage) {
    /** The device on which UCX picks an interface for each peer. Any other device is the interface of that name. */
    public static final String ANY_DEVICE = "any";

    /** After the name of an interface, has UCX take its IPv6 address though it has an IPv4 one too. */
    public static final String IPV6 = "/ipv6";

    /** Room in a segment for UCX's own headers, so that no message is split. */
    private static final int HEADER_ROOM = 1024;

    private static final int SKIPS_BRIDGES_SINCE = 16;

    /** From 1.17 on, UCX knows a transport's options only with its prefix; before, only without. */
    private static final int PREFIXED_SINCE = 17;

    public static String interfaceOf(String device) {
        return device.replace(IPV6, "");
    }

    /**
     * Tells whether every packet can be sent with immediate completion once there is room. That is worth knowing: any
     * other send starts a handshake, and UCX 1.13 aborts the process whose answer to one cannot be delivered.
     */
    boolean takesPacketsAtOnce(int minorRelease) {
        return minorRelease < PREFIXED_SINCE && transports.equals("tcp");
    }

    /** Tells whether tagged messages take the lane of the active ones. Other transports may match tags in hardware. */
    boolean keepsTagsInOrder() {
        return transports.equals("tcp");
    }

    Map<String, String> options(int minorRelease) {
        Map<String, String> options = new HashMap<>();
        options.put("TLS", transports);
        if (!device.equals(ANY_DEVICE)) {
            options.put("NET_DEVICES", interfaceOf(device));
        }
        // These keep packets of every size in order on one lane, and on the path that is done with them on return.
        options.put("MAX_EAGER_RAILS", "1");
        options.put("ZCOPY_THRESH", "inf");
        options.put("RNDV_THRESH", "inf");
        if (transports.equals("all") || transports.contains("tcp") != transports.startsWith("^")) {
            String prefix = minorRelease >= PREFIXED_SINCE ? "TCP_" : "";
            options.put(prefix + "TX_SEG_SIZE", Integer.toString(largestMessage + HEADER_ROOM));
            options.put(prefix + "RX_SEG_SIZE", Integer.toString(largestMessage + HEADER_ROOM));
            // A blocking connect to a host that is down would hold up the whole device for minutes.
            options.put(prefix + "CONN_NB", "y");
            if (device.endsWith(IPV6)) {
                options.put(prefix + "AF_PRIO", "inet6");
            }
            if (!device.equals(ANY_DEVICE) && minorRelease >= SKIPS_BRIDGES_SINCE) {
                options.put(prefix + "BRIDGE_ENABLE", "y");
            }
        }
        return options;
    }
}
