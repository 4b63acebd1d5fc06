package dev.gda.ucx;

import dev.gda.api.Status;
import java.security.SecureRandom;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A device's channels and links: routes packets in, and takes turns sending out. Guarded by the engine's lock. */
final class Switchboard implements Worker.Listener {
    private final SecureRandom random = new SecureRandom();
    private final long identity = random.nextLong();
    private final KeyTable<Channel> channels = new KeyTable<>(random::nextLong);
    private final List<Link> links = new ArrayList<>();
    private final ArrayDeque<Link> busy = new ArrayDeque<>();
    private final Staging staging = new Staging();
    private final Worker worker;
    private final Packet packet;
    private final boolean retries;

    Switchboard(Library library, String device, String transports) {
        retries = Configuration.takesPacketsAtOnce(library.minor(), transports);
        worker = new Worker(library, this);
        try {
            worker.open(Configuration.of(library.minor(), device, transports));
            packet = new Packet(Math.min(worker.largestHeader(), Packet.MAX_HEADER_BYTES));
        } catch (RuntimeException e) {
            worker.close();
            throw e;
        }
    }

    Worker worker() {
        return worker;
    }

    long identity() {
        return identity;
    }

    void add(Channel channel) {
        channel.token = channels.add(channel);
    }

    void connect(Channel channel, long peerDevice, byte[] peerAddress, long peerToken, String peer) {
        Link link = linkTo(peerDevice);
        if (link == null) {
            long endpoint = worker.connect(peerAddress, peer);
            link = new Link(worker, packet, staging, retries, identity, peerDevice, endpoint);
            links.add(link);
        }
        if (channel.peerToken != 0 && channel.peerToken != peerToken) {
            channel.end(Status.BAD_RESPONSE, "a third queue pair has been posting to this one");
        }
        channel.peerToken = peerToken;
        channel.link = link;
        link.add(channel);
        schedule(channel);
    }

    /** Ends a channel and tells its peer how far its requests got. */
    void remove(Channel channel) {
        channels.remove(channel.token);
        channel.end(Status.FLUSHED, "");
        Link link = channel.link;
        if (link != null) {
            link.remove(channel);
            tell(link, Packet.CLOSED, channel.peerToken, channel.token, channel.responder.done());
        }
    }

    /** Has the next {@link #flush} send whatever the channel has to say. */
    void schedule(Channel channel) {
        Link link = channel.link;
        if (link != null && channel.hasOutput()) {
            link.schedule(channel);
            schedule(link);
        }
    }

    /** Receives and then sends. Returns whether anything moved. */
    boolean progress() {
        boolean received = worker.progress();
        return flush() || received;
    }

    /** Gives each busy link one turn. Returns whether anything moved. */
    boolean flush() {
        boolean moved = false;
        for (int turns = busy.size(); turns > 0; turns--) {
            Link link = busy.element();
            moved |= link.pump();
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
            Link link = links.get(i);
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
     * Tells the peers that this device is closing. Each answers in kind, having read all that came before; hanging up
     * at once could lose the last completions.
     */
    void takeLeave() {
        for (Link link : links) {
            if (link.wasEverHeard()) {
                link.sayGoodbye();
                schedule(link);
            } else {
                fail(link, "");
            }
        }
    }

    void hangUp() {
        links.forEach(link -> fail(link, ""));
    }

    boolean hasLinks() {
        return !links.isEmpty();
    }

    void close() {
        links.forEach(Link::abandon);
        worker.close();
        staging.close();
    }

    @Override
    public void onMessage(long header, long headerBytes, long payload, long payloadBytes) {
        if (headerBytes < Packet.HEAD_BYTES) {
            return;
        }
        long from = Memory.getLong(header + Packet.FROM);
        Channel channel = channels.get(Memory.getLong(header + Packet.TO));
        if (channel == null || channel.hasEnded() || (channel.peerToken != from && channel.peerToken != 0)) {
            onStray(header);
            return;
        }
        // The peer may connect and post first; the answers then wait for this side to connect.
        channel.peerToken = from;
        try {
            channel.onPacket(header, headerBytes, payload, payloadBytes);
        } catch (RuntimeException | InternalError e) { // the second is how a fault in a mapped file arrives
            channel.end(Status.GENERAL, e.toString());
        }
        Link link = channel.link;
        if (link != null) {
            link.heard();
            if (channel.hasEnded()) {
                tell(link, Packet.CLOSED, from, channel.token, channel.responder.done());
            }
            schedule(channel);
        }
    }

    @Override
    public void onEndpointFailed(long endpoint, String why) {
        for (Link link : links) {
            if (link.endpoint == endpoint && !link.hasFailed()) {
                fail(link, "UCX: " + why);
            }
        }
    }

    private void onStray(long header) {
        Link link = linkTo(Memory.getLong(header + Packet.DEVICE));
        int state = Memory.getByte(header + Packet.STATE);
        if (link == null) {
            return;
        }
        link.heard();
        if (state == Packet.DEVICE_CLOSED) {
            link.onGoodbye();
            schedule(link);
        } else if (state != Packet.CLOSED) {
            tell(link, Packet.CLOSED, Memory.getLong(header + Packet.FROM), Memory.getLong(header + Packet.TO), 0);
        }
    }

    private @Nullable Link linkTo(long peerDevice) {
        for (Link link : links) {
            if (link.peerDevice == peerDevice && link.isOpen()) {
                return link;
            }
        }
        return null;
    }

    private void tell(Link link, int state, long to, long from, long done) {
        link.tell(state, to, from, done);
        schedule(link);
    }

    private void fail(Link link, String why) {
        link.fail(why);
        schedule(link);
    }

    private void schedule(Link link) {
        if (!link.scheduled) {
            link.scheduled = true;
            busy.add(link);
        }
    }
}
