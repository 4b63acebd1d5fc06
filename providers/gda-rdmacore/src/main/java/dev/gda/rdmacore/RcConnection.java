package dev.gda.rdmacore;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.os.Libc;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.rdmacore.Ibv.QpAttr;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes a reliable-connected queue pair through its states: INIT when made, RTR and RTS on connecting, ERR on halting.
 * One thread connects; any may halt.
 */
public final class RcConnection {
    private static final Logger LOG = LoggerFactory.getLogger(RcConnection.class);
    private static final int TO_INIT = Ibv.QP_PKEY_INDEX | Ibv.QP_PORT | Ibv.QP_ACCESS_FLAGS;
    private static final int TO_RTR = Ibv.QP_AV
            | Ibv.QP_PATH_MTU
            | Ibv.QP_DEST_QPN
            | Ibv.QP_RQ_PSN
            | Ibv.QP_MAX_DEST_RD_ATOMIC
            | Ibv.QP_MIN_RNR_TIMER;
    private static final int TO_RTS =
            Ibv.QP_SQ_PSN | Ibv.QP_MAX_QP_RD_ATOMIC | Ibv.QP_TIMEOUT | Ibv.QP_RETRY_CNT | Ibv.QP_RNR_RETRY;
    // A query is a system call, and on some NICs a command to the firmware.
    private static final long QUERY_EVERY_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final int HOP_LIMIT = 64;
    private static final int RNR_PAUSE_640_MICROSECONDS = 12;
    // A receiver without room holds the sender back, and a dead one is noticed by the other retry count.
    private static final int RNR_RETRY_FOR_EVER = 7;

    private final Port port;
    private final Settings settings;
    private final long queuePair;
    private final Modifier modifier;
    private final RcAddress local;
    private final AsyncEvents events;
    private final long eventsBefore;
    private volatile int mtu;
    private @Nullable RdmaLibrary queries;
    private long nextQuery = System.nanoTime();
    private boolean failed;

    /** {@code ibv_modify_qp}, or a vendor's form of it. */
    @FunctionalInterface
    public interface Modifier {
        RdmaLibrary.Result modify(long queuePair, long attributes, int mask);
    }

    RcConnection(
            Port port,
            AsyncEvents events,
            Settings settings,
            long queuePair,
            int number,
            Modifier modifier,
            @Nullable RdmaLibrary queries) {
        this.events = events;
        this.eventsBefore = events.mark();
        this.queries = queries;
        this.port = port;
        this.settings = settings;
        this.queuePair = queuePair;
        this.modifier = modifier;
        // Numbers of queue pairs are reused; a random start keeps an earlier connection's packets out.
        int firstPsn = ThreadLocalRandom.current().nextInt(RcAddress.MAX_24_BITS + 1);
        local = new RcAddress(
                number, firstPsn, port.mtu, port.nic.readsAsTarget(), port.lid, port.needsGlobalRoute, port.gids);
        mtu = port.mtu;
        int status = move(Ibv.QPS_INIT, TO_INIT, attributes -> {
            QpAttr.PKEY_INDEX.set(attributes, settings.get(RdmaSettings.PKEY_INDEX));
            QpAttr.PORT_NUM.set(attributes, port.number);
            QpAttr.QP_ACCESS_FLAGS.set(
                    attributes, Ibv.ACCESS_REMOTE_READ | Ibv.ACCESS_REMOTE_WRITE | port.nic.atomicAccess());
        });
        require(status, "prepare a queue pair", "Check " + RdmaSettings.PKEY_INDEX.variable() + " and 'dmesg'.");
    }

    /** Returns the queue pair's number. */
    public int number() {
        return local.queuePair();
    }

    /** Returns the sequence number of the first packet to be sent. */
    public int firstPsn() {
        return local.firstPsn();
    }

    /** Once connected, returns the most payload bytes in a packet. */
    public int pathMtu() {
        return 256 << (mtu - Ibv.MTU_256);
    }

    /** Writes what the peer's {@link #connect} needs. */
    public void describe(WireWriter out) {
        local.write(out);
    }

    /** Makes the queue pair ready to receive from the peer, then to send. */
    public void connect(WireReader in) {
        RcAddress remote = RcAddress.read(in);
        GidChoice gids = GidChoice.between(local.gids(), remote.gids())
                .orElseThrow(() -> new GdaException("Cannot connect " + port + ", with addresses " + local.gids()
                        + ", to a port with " + remote.gids() + ": no two are of one type and family. Choose ports of"
                        + " one network with " + Settings.DEVICES.variable() + ", and check "
                        + RdmaSettings.GID_INDEX.variable() + "."));
        mtu = Math.min(local.mtu(), remote.mtu());
        String action = "connect " + gids.local() + " to " + gids.remote();
        LOG.debug("{}: {}, queue pairs {} and {}, MTU {}", port, action, number(), remote.queuePair(), pathMtu());

        int status = move(Ibv.QPS_RTR, TO_RTR, attributes -> {
            QpAttr.PATH_MTU.set(attributes, mtu);
            QpAttr.DEST_QP_NUM.set(attributes, remote.queuePair());
            QpAttr.RQ_PSN.set(attributes, remote.firstPsn());
            QpAttr.MAX_DEST_RD_ATOMIC.set(attributes, local.reads());
            QpAttr.MIN_RNR_TIMER.set(attributes, RNR_PAUSE_640_MICROSECONDS);
            address(attributes, remote, gids);
        });
        require(
                status,
                action,
                "Check that these two addresses reach each other, or choose others with " + Settings.DEVICES.variable()
                        + " and " + RdmaSettings.GID_INDEX.variable() + ".");

        status = move(Ibv.QPS_RTS, TO_RTS, attributes -> {
            QpAttr.SQ_PSN.set(attributes, local.firstPsn());
            QpAttr.MAX_RD_ATOMIC.set(attributes, Math.min(port.nic.readsAsOrigin(), remote.reads()));
            QpAttr.TIMEOUT.set(attributes, RdmaSettings.ackTimeout(settings));
            QpAttr.RETRY_CNT.set(attributes, RdmaSettings.RETRIES);
            QpAttr.RNR_RETRY.set(attributes, RNR_RETRY_FOR_EVER);
        });
        require(status, action, "Close this queue pair, and look for the driver's complaint in 'dmesg'.");
    }

    /** Stops the NIC's work on this queue pair. Safe beside posting and polling, but not beside its destruction. */
    public synchronized void halt() {
        queries = null; // the queue pair may be destroyed next
        int status = move(Ibv.QPS_ERR, 0, attributes -> {});
        if (status != 0) {
            // Any state may become ERR, so the device itself is gone, and with it its access to memory.
            LOG.warn("Cannot stop queue pair {} on {}: {}", number(), port, Libc.describe(status));
        }
    }

    /** Tells whether the NIC has stopped the queue pair by itself. Any thread; the answer may be a second old. */
    public synchronized boolean hasFailed() {
        if (queries != null && !failed && System.nanoTime() - nextQuery >= 0) {
            nextQuery = System.nanoTime() + QUERY_EVERY_NANOS;
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment attributes = arena.allocate(QpAttr.SIZE, Long.BYTES);
                long unused = arena.allocate(Ibv.QpInitAttr.ROOM, Long.BYTES).address();
                int status = queries.call("ibv_query_qp", queuePair, attributes.address(), Ibv.QP_STATE, unused)
                        .status();
                failed = status == 0 && QpAttr.QP_STATE.get(attributes) == Ibv.QPS_ERR;
            }
        }
        return failed;
    }

    /** After a failure: what the NIC has reported of this queue pair or its port, or nothing. Any thread. */
    public String diagnosis() {
        return events.since(eventsBefore, queuePair);
    }

    private void address(MemorySegment attributes, RcAddress remote, GidChoice gids) {
        QpAttr.AH_ATTR__PORT_NUM.set(attributes, port.number);
        QpAttr.AH_ATTR__DLID.set(attributes, remote.lid());
        QpAttr.AH_ATTR__SL.set(attributes, settings.get(RdmaSettings.SERVICE_LEVEL));
        boolean sameSubnet = gids.local().high() == gids.remote().high();
        if (local.needsGlobalRoute() || remote.needsGlobalRoute() || !sameSubnet) {
            QpAttr.AH_ATTR__IS_GLOBAL.set(attributes, 1);
            gids.remote().write(attributes, QpAttr.AH_ATTR__GRH__DGID);
            QpAttr.AH_ATTR__GRH__SGID_INDEX.set(attributes, gids.local().index());
            QpAttr.AH_ATTR__GRH__HOP_LIMIT.set(attributes, HOP_LIMIT);
            QpAttr.AH_ATTR__GRH__TRAFFIC_CLASS.set(attributes, settings.get(RdmaSettings.TRAFFIC_CLASS));
        }
    }

    private int move(int state, int mask, Consumer<MemorySegment> fill) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = arena.allocate(QpAttr.SIZE, Long.BYTES);
            QpAttr.QP_STATE.set(attributes, state);
            fill.accept(attributes);
            return modifier.modify(queuePair, attributes.address(), Ibv.QP_STATE | mask)
                    .status();
        }
    }

    private void require(int status, String action, String cure) {
        if (status != 0) {
            throw new GdaException("Cannot " + action + " on " + port + ": " + Libc.describe(status) + ". " + cure);
        }
    }
}
