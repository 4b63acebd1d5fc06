package dev.gda.rdmacore;

import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.Waiter;
import java.time.Duration;
import java.util.List;

/** The settings that all RDMA providers share. Immutable. */
public final class RdmaSettings {
    static final int AUTOMATIC = -1;

    /** The name or path of libibverbs. Only development packages have the name without {@code .1}. */
    static final Setting<String> LIBRARY = Setting.text("rdma.library", "libibverbs.so.1");

    static final Setting<Integer> GID_INDEX = Setting.integer("rdma.gid.index", AUTOMATIC, 0, 255);
    static final Setting<Integer> TRAFFIC_CLASS = Setting.integer("rdma.traffic.class", 0, 0, 255);
    static final Setting<Integer> SERVICE_LEVEL = Setting.integer("rdma.service.level", 0, 0, 15);
    static final Setting<Integer> PKEY_INDEX = Setting.integer("rdma.pkey.index", 0, 0, 0xffff);
    static final Setting<Integer> ACK_TIMEOUT = Setting.integer("rdma.ack.timeout", AUTOMATIC, 1, 31);

    /** For a provider to declare beside its own. */
    public static final List<Setting<?>> ALL =
            List.of(LIBRARY, GID_INDEX, TRAFFIC_CLASS, SERVICE_LEVEL, PKEY_INDEX, ACK_TIMEOUT);

    // The field goes up to 7, but Soft-RoCE takes that as "for ever", and a wait on a dead peer would never end.
    static final int RETRIES = 6;

    private static final long ACK_UNIT_NANOS = 4096;
    private static final int SHORTEST_ACK_TIMEOUT = 12;
    private static final int LONGEST_ACK_TIMEOUT = 18;
    // A NIC may wait longer than it is told to.
    private static final int LATENESS = 2;

    private RdmaSettings() {}

    /** Reads each setting, so that a bad one is refused at open and not at the first connection. */
    static void validate(Settings settings) {
        ALL.forEach(settings::get);
    }

    /**
     * Returns n, for 4.096 µs x 2^n before a packet is sent again. About a second rides out congestion; it is less if
     * the retries would not end within the liveness limit.
     */
    static int ackTimeout(Settings settings) {
        if (settings.get(ACK_TIMEOUT) != AUTOMATIC) {
            return settings.get(ACK_TIMEOUT);
        }
        Duration liveness = settings.get(Settings.LIVENESS);
        if (liveness.isZero()) {
            return LONGEST_ACK_TIMEOUT;
        }
        long units = Waiter.nanos(liveness) / (ACK_UNIT_NANOS * (RETRIES + 1) * LATENESS);
        return Math.clamp(Long.SIZE - 1 - Long.numberOfLeadingZeros(units), SHORTEST_ACK_TIMEOUT, LONGEST_ACK_TIMEOUT);
    }
}
