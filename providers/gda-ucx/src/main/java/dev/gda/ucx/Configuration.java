package dev.gda.ucx;

import java.util.HashMap;
import java.util.Map;

/** What a device changes in UCX's configuration. All else is left to the {@code UCX_*} variables. */
final class Configuration {
    /** The device on which UCX picks an interface for each peer. Any other device is the interface of that name. */
    static final String ANY_DEVICE = "any";

    /** Holds the largest packet with UCX's own headers, so that none is split. Both ends must agree on it. */
    private static final String SEGMENT_BYTES =
            Integer.toString(Packet.MAX_HEADER_BYTES + Packet.MAX_PAYLOAD_BYTES + 1024);

    /** From 1.17 on, UCX knows a transport's options only with its prefix; before, only without. */
    private static final int PREFIXED_SINCE = 17;

    private Configuration() {}

    /**
     * Tells whether every packet can be sent with {@link Worker#sendNow} once there is room. That is worth knowing: any
     * other send starts a handshake, and UCX 1.13 aborts the process whose answer to one cannot be delivered.
     */
    static boolean takesPacketsAtOnce(int minorRelease, String transports) {
        return minorRelease < PREFIXED_SINCE && transports.equals("tcp");
    }

    static Map<String, String> of(int minorRelease, String device, String transports) {
        Map<String, String> options = new HashMap<>();
        options.put("TLS", transports);
        if (!device.equals(ANY_DEVICE)) {
            options.put("NET_DEVICES", device);
        }
        // These keep packets of every size in order on one lane, and on the path that is done with them on return.
        options.put("MAX_EAGER_RAILS", "1");
        options.put("ZCOPY_THRESH", "inf");
        options.put("RNDV_THRESH", "inf");
        if (transports.equals("all") || transports.contains("tcp") != transports.startsWith("^")) {
            String prefix = minorRelease >= PREFIXED_SINCE ? "TCP_" : "";
            options.put(prefix + "TX_SEG_SIZE", SEGMENT_BYTES);
            options.put(prefix + "RX_SEG_SIZE", SEGMENT_BYTES);
            // A blocking connect to a host that is down would hold up the whole device for minutes.
            options.put(prefix + "CONN_NB", "y");
        }
        return options;
    }
}
