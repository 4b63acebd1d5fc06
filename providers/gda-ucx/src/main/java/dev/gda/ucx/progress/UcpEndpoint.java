package dev.gda.ucx.progress;

import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.ucx.protocol.AccessControl;
import dev.gda.ucx.protocol.AmPacket;
import dev.gda.ucx.protocol.QpContext;
import dev.gda.ucx.ucp.UcpAbi;
import dev.gda.ucx.ucp.Worker;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The UCX endpoint to one peer device, which all queue pairs to that device share. It lasts until either device closes
 * or the connection fails: UCX pairs the endpoints of two workers in the order of their making, so closing one early
 * could take another queue pair's connection with it. Guarded by the engine's lock.
 *
 * <p>UCX never holds a user's memory. A packet goes out at once from where it lies, or else is copied and waits
 * until the connection has room. So regions and queue pairs can close at any moment, without waiting for the peer.
 */
public final class UcpEndpoint {
    private static final int MAX_NOTICES = 64 * 1024;

    /** In place of a request of UCX's: the staged packet is to be offered again. */
    private static final long RETRYING = -1;

    /** A queue pair as its device drives it. */
    public static final class Session extends QpContext {
        @Nullable
        UcpEndpoint link;

        boolean scheduled;

        public Session(AccessControl regions, QueuePairOptions options) {
            super(regions, options);
        }
    }

    /** A packet that tells the peer of the end of a queue pair or of the device. */
    private record Notice(int state, long to, long from, long done) {}

    final long peerDevice;
    final long endpoint;
    boolean scheduled;

    private final Worker worker;
    private final AmPacket packet;
    private final SendBuffers staging;
    private final long device;
    private final String route;
    private final List<Session> sessions = new ArrayList<>();
    private final ArrayDeque<Session> ready = new ArrayDeque<>();
    private final ArrayDeque<Notice> notices = new ArrayDeque<>();
    private long staged;
    private long stagedHeaderBytes;
    private long stagedPayloadBytes;
    private long sending;
    private long closing;
    private boolean everHeard;
    private int silentTicks;
    private boolean closeAnnounced;
    private boolean peerLeft;
    private boolean failed;
    private boolean disconnected;

    UcpEndpoint(
            Worker worker,
            AmPacket packet,
            SendBuffers staging,
            long device,
            long peerDevice,
            long endpoint,
            String route) {
        this.route = route;
        this.worker = worker;
        this.packet = packet;
        this.staging = staging;
        this.device = device;
        this.peerDevice = peerDevice;
        this.endpoint = endpoint;
    }

    void add(Session session) {
        sessions.add(session);
    }

    void remove(Session session) {
        sessions.remove(session);
    }

    void schedule(Session session) {
        if (!session.scheduled) {
            session.scheduled = true;
            ready.add(session);
        }
    }

    void tell(int state, long to, long from, long done) {
        if (!failed && notices.size() < MAX_NOTICES) {
            notices.add(new Notice(state, to, from, done));
        }
    }

    void heard() {
        everHeard = true;
        silentTicks = 0;
    }

    boolean wasEverHeard() {
        return everHeard;
    }

    /** Asks for the answers that are owed. Returns for how many ticks in a row some were owed and nothing came. */
    int tick() {
        boolean owed = false;
        for (int i = 0; i < sessions.size(); i++) {
            Session session = sessions.get(i);
            if (session.requester.probe()) {
                owed = true;
                schedule(session);
            }
        }
        silentTicks = owed ? silentTicks + 1 : 0;
        return silentTicks;
    }

    /** Ends the sessions. The endpoint is closed by the next {@link #pump}, since this may be inside a callback. */
    void fail(String why) {
        failed = true;
        endSessions(why.isEmpty() ? why : why + "; " + route + ", and GDA_DEVICES chooses other interfaces");
        notices.clear();
    }

    void announceClose() {
        if (!closeAnnounced) {
            closeAnnounced = true;
            tell(AmPacket.DEVICE_CLOSED, 0, 0, 0);
        }
    }

    /** The endpoint disconnects once it has answered. */
    void onPeerClosed() {
        peerLeft = true;
        endSessions("its device is closed");
        announceClose();
    }

    boolean isOpen() {
        return !failed && !peerLeft;
    }

    boolean hasFailed() {
        return failed;
    }

    /** Returns whether the link has failed and UCX has let go of it. */
    boolean isGone() {
        return disconnected && sending == 0 && closing == 0;
    }

    boolean isIdle() {
        return failed ? isGone() : sending == 0 && ready.isEmpty() && notices.isEmpty();
    }

    /** Sends up to so many packets, and returns whether anything moved. */
    boolean pump(int most) {
        boolean moved = sending != 0 && finishSend();
        for (int packets = 0; packets < most && !failed && sending == 0 && fillPacket(); packets++) {
            send();
            moved = true;
        }
        failed |= peerLeft && isIdle();
        return (failed && disconnect()) || moved;
    }

    /** Gives up on UCX's requests, just before the worker is destroyed. */
    void abandon() {
        if (sending > 0) {
            worker.abandon(sending);
        }
        if (sending != 0) {
            staging.giveBack(staged);
        }
        if (closing != 0) {
            worker.abandon(closing);
        }
    }

    private void endSessions(String why) {
        sessions.forEach(session -> session.end(Status.RETRIES_EXCEEDED, why));
        sessions.clear();
    }

    private boolean fillPacket() {
        Notice notice = notices.poll();
        if (notice != null) {
            packet.begin(notice.to(), notice.from(), device);
            packet.finish(0, notice.state(), notice.done(), 0, false);
            return true;
        }
        for (Session session = ready.poll(); session != null; session = ready.poll()) {
            session.scheduled = false;
            if (session.hasOutput()) {
                session.fill(packet, device);
                if (session.hasOutput()) {
                    schedule(session);
                }
                return true;
            }
        }
        return false;
    }

    private void send() {
        long headerBytes = packet.headerBytes();
        long result = worker.sendNow(endpoint, packet.header(), headerBytes, packet.payload(), packet.payloadBytes());
        if (result == UcpAbi.UCS_ERR_NO_RESOURCE) {
            staged = staging.copyOf(packet);
            if (worker.takesPacketsAtOnce()) {
                stagedHeaderBytes = headerBytes;
                stagedPayloadBytes = packet.payloadBytes();
                sending = RETRYING;
                return;
            }
            result = worker.sendLater(endpoint, staged, headerBytes, staged + headerBytes, packet.payloadBytes());
            if (result > 0) {
                sending = result;
                return;
            }
            staging.giveBack(staged);
        }
        failUnlessOk(result);
    }

    private boolean finishSend() {
        long status = sending == RETRYING ? retry() : worker.finished(sending);
        if (status == UcpAbi.UCS_INPROGRESS) {
            return false;
        }
        sending = 0;
        staging.giveBack(staged);
        failUnlessOk(status);
        return true;
    }

    /** UCX's descriptor shows when the connection has been made or has room, so a sleeping engine comes back. */
    private long retry() {
        if (failed) {
            return UcpAbi.UCS_OK;
        }
        long result =
                worker.sendNow(endpoint, staged, stagedHeaderBytes, staged + stagedHeaderBytes, stagedPayloadBytes);
        return result == UcpAbi.UCS_ERR_NO_RESOURCE ? UcpAbi.UCS_INPROGRESS : result;
    }

    private void failUnlessOk(long status) {
        if (status != UcpAbi.UCS_OK) {
            fail("UCX: " + worker.describe(status));
        }
    }

    private boolean disconnect() {
        if (!disconnected) {
            disconnected = true;
            closing = Math.max(0, worker.disconnect(endpoint));
            return true;
        }
        if (closing != 0 && worker.finished(closing) != UcpAbi.UCS_INPROGRESS) {
            closing = 0;
            return true;
        }
        return false;
    }
}
