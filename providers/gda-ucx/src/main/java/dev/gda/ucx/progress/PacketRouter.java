package dev.gda.ucx.progress;

import dev.gda.api.Status;
import dev.gda.api.base.RegionTable;
import dev.gda.ucx.progress.UcpEndpoint.Session;
import dev.gda.ucx.protocol.AmPacket;
import dev.gda.ucx.protocol.ReceivedPacket;
import dev.gda.ucx.ucp.Ucp;
import dev.gda.ucx.ucp.UcpConfig;
import dev.gda.ucx.ucp.Worker;
import java.net.InetAddress;
import java.security.SecureRandom;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A device's queue pairs and endpoints: routes packets in, and takes turns sending out. Guarded by the engine's lock. */
public final class PacketRouter implements Worker.Listener {
    /** The most packets that a link sends for a caller who may not come back. */
    private static final int BURST = 4;

    private final SecureRandom random = new SecureRandom();
    private final long identity = random.nextLong();
    private final RegionTable<Session> sessions = new RegionTable<>();
    private final List<UcpEndpoint> links = new ArrayList<>();
    private final ArrayDeque<UcpEndpoint> busy = new ArrayDeque<>();
    private final SendBuffers staging = new SendBuffers();
    private final ReceivedPacket received = new ReceivedPacket();
    private final Worker worker;
    private final AmPacket packet;
    private final String address;

    public PacketRouter(Ucp library, String device, String transports) {
        InetAddress own = library.addressOf(device);
        address = own == null ? "its device '" + device + "'" : own.getHostAddress() + " (" + device + ")";
        worker = new Worker(library, this);
        try {
            worker.open(new UcpConfig(device, transports, AmPacket.MAX_HEADER_BYTES + AmPacket.MAX_PAYLOAD_BYTES));
            packet = new AmPacket(Math.min(worker.largestHeader(), AmPacket.MAX_HEADER_BYTES));
        } catch (RuntimeException e) {
            worker.close();
            throw e;
        }
    }

    public Worker worker() {
        return worker;
    }

    /** Says where this device listens, for errors. */
    public String address() {
        return address;
    }

    public long identity() {
        return identity;
    }

    public void add(Session session) {
        session.token = random.nextLong() | 1; // 0 stands for none
        sessions.add(RegionTable.LOCAL, session.token, session);
    }

    public void connect(
            Session session, long peerDevice, byte[] peerAddress, long peerToken, String peer, String peerPlace) {
        UcpEndpoint link = linkTo(peerDevice);
        if (link == null) {
            String route = "it was tried at " + peerPlace + " from " + address;
            long endpoint = worker.connect(peerAddress, peer + " at " + peerPlace + " from " + address);
            link = new UcpEndpoint(worker, packet, staging, identity, peerDevice, endpoint, route);
            links.add(link);
        }
        if (session.peerToken != 0 && session.peerToken != peerToken) {
            session.end(Status.BAD_RESPONSE, "a third queue pair has been posting to this one");
        }
        session.peerToken = peerToken;
        session.link = link;
        link.add(session);
        schedule(session);
    }

    /** Ends a session and tells its peer how far its requests got. */
    public void remove(Session session) {
        sessions.remove(RegionTable.LOCAL, session.token, session);
        session.end(Status.FLUSHED, "");
        UcpEndpoint link = session.link;
        if (link != null) {
            link.remove(session);
            tell(link, AmPacket.CLOSED, session.peerToken, session.token, session.responder.done());
        }
    }

    /** Has the next {@link #flush} send whatever the session has to say. */
    void schedule(Session session) {
        UcpEndpoint link = session.link;
        if (link != null && session.hasOutput()) {
            link.schedule(session);
            schedule(link);
        }
    }

    /** Receives, and then sends as little as UCX receives at once: a packet on each link. Returns whether anything moved. */
    boolean progress() {
        boolean moved = worker.progress();
        return flush(1) || moved;
    }

    /** Gives each busy link one turn. Returns whether anything moved. */
    boolean flush() {
        return flush(BURST);
    }

    private boolean flush(int packets) {
        boolean moved = false;
        for (int turns = busy.size(); turns > 0; turns--) {
            UcpEndpoint link = busy.element();
            moved |= link.pump(packets);
            busy.remove();
            if (link.isIdle()) {
                link.scheduled = false;
            } else {
                busy.add(link);
            }
            if (link.isGone()) {
                links.remove(link);
            }
        }
        return moved;
    }

    boolean isIdle() {
        return busy.isEmpty();
    }

    /** Fails the links that have owed an answer for {@code limit} ticks, and asks the others for theirs. */
    void tick(int limit, String why) {
        for (int i = 0; i < links.size(); i++) {
            UcpEndpoint link = links.get(i);
            int silent = link.tick();
            if (silent >= limit) {
                link.fail(why);
            }
            if (silent > 0) {
                schedule(link);
            }
        }
    }

    /**
     * Tells the peers that this device is closing. Each answers in kind, having read all that came before; disconnecting
     * at once could lose the last completions.
     */
    void announceClose() {
        for (UcpEndpoint link : links) {
            if (link.wasEverHeard()) {
                link.announceClose();
                schedule(link);
            } else {
                fail(link, "");
            }
        }
    }

    void disconnectAll() {
        links.forEach(link -> fail(link, ""));
    }

    boolean hasLinks() {
        return !links.isEmpty();
    }

    public void close() {
        links.forEach(UcpEndpoint::abandon);
        worker.close();
        staging.close();
    }

    @Override
    public void onMessage(long header, long headerBytes, long payload, long payloadBytes) {
        if (!received.read(header, headerBytes, payload, payloadBytes)) {
            return;
        }
        long from = received.from();
        Session session = sessions.find(received.to());
        if (session == null || session.hasEnded() || (session.peerToken != from && session.peerToken != 0)) {
            onStray();
            return;
        }
        // The peer may connect and post first; the answers then wait for this side to connect.
        session.peerToken = from;
        try {
            session.onPacket(received);
        } catch (RuntimeException e) {
            session.end(Status.GENERAL, e.toString());
        }
        UcpEndpoint link = session.link;
        if (link != null) {
            link.heard();
            if (session.hasEnded()) {
                tell(link, AmPacket.CLOSED, from, session.token, session.responder.done());
            }
            schedule(session);
        }
    }

    @Override
    public void onEndpointFailed(long endpoint, String why) {
        for (UcpEndpoint link : links) {
            if (link.endpoint == endpoint && !link.hasFailed()) {
                fail(link, "UCX: " + why);
            }
        }
    }

    private void onStray() {
        UcpEndpoint link = linkTo(received.device());
        int state = received.state();
        if (link == null) {
            return;
        }
        link.heard();
        if (state == AmPacket.DEVICE_CLOSED) {
            link.onPeerClosed();
            schedule(link);
        } else if (state != AmPacket.CLOSED) {
            tell(link, AmPacket.CLOSED, received.from(), received.to(), 0);
        }
    }

    private @Nullable UcpEndpoint linkTo(long peerDevice) {
        for (UcpEndpoint link : links) {
            if (link.peerDevice == peerDevice && link.isOpen()) {
                return link;
            }
        }
        return null;
    }

    private void tell(UcpEndpoint link, int state, long to, long from, long done) {
        link.tell(state, to, from, done);
        schedule(link);
    }

    private void fail(UcpEndpoint link, String why) {
        link.fail(why);
        schedule(link);
    }

    private void schedule(UcpEndpoint link) {
        if (!link.scheduled) {
            link.scheduled = true;
            busy.add(link);
        }
    }
}
