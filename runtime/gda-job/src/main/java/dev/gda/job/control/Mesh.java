package dev.gda.job.control;

import dev.gda.api.Settings;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.link.Addresses;
import dev.gda.link.EventLoop;
import dev.gda.link.Link;
import dev.gda.link.Secret;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * This rank's control links. It keeps one to each rank a power of two away, which carries {@link Membership} to all in
 * a logarithmic number of hops whichever rank dies, and opens others when a message needs them. Ranks that are threads
 * of one process open no others, which would take two descriptors for each pair of them. Thread-safe.
 */
final class Mesh implements Link.Listener, AutoCloseable {
    /** Takes the messages that are not the mesh's own, on the event loop's thread or a sender's. It must not wait. */
    interface Receiver {
        void receive(int sender, WireReader message);

        void membershipChanged();
    }

    private static final int HELLO = 0;
    private static final int STATE = 1;
    private static final int PAYLOAD = 2;

    /** The ranks of this process that have started, by job and rank. */
    private static final Map<List<Long>, Receiver> IN_PROCESS = new ConcurrentHashMap<>();

    private final int rank;
    private final int size;
    private final Membership membership;
    private final Receiver receiver;
    private final EventLoop loop;
    private final Map<Integer, Link> linkTo = new HashMap<>();
    private final Map<Link, Integer> peerOf = new HashMap<>();
    private final List<Runnable> beforeStart = new ArrayList<>();
    private @Nullable Roster roster;
    private long sentVersion;

    Mesh(int rank, int size, Secret secret, Settings settings, Membership membership, Receiver receiver) {
        this.rank = rank;
        this.size = size;
        this.membership = membership;
        this.receiver = receiver;
        this.loop = new EventLoop("gda-control-" + rank, secret, settings.get(Settings.LIVENESS), this);
    }

    InetSocketAddress listen(InetAddress address) {
        return loop.listen(new InetSocketAddress(address, 0));
    }

    synchronized void start(Roster joined) {
        roster = joined;
        IN_PROCESS.put(List.of(joined.id(), (long) rank), receiver);
        // Peers that got the roster sooner may have called already.
        beforeStart.forEach(Runnable::run);
        beforeStart.clear();
        for (int distance = 1; distance < size; distance *= 2) {
            link((rank + distance) % size);
        }
    }

    static WireWriter payload() {
        return new WireWriter().putByte(PAYLOAD);
    }

    /** Sends a {@link #payload}. Messages to one peer arrive in order. */
    synchronized void send(int peer, WireWriter payload) {
        // Once there is a link all messages take it, so none overtakes one that is still on it.
        Receiver direct = linkTo.containsKey(peer) ? null : inProcess(peer);
        if (direct == null) {
            link(peer).send(payload.toBytes());
        } else {
            WireReader in = new WireReader(payload.toBytes(), "control message");
            var _ = in.getByte();
            direct.receive(rank, in);
        }
    }

    synchronized boolean sharesProcessWith(int peer) {
        return inProcess(peer) != null;
    }

    synchronized boolean needsLinkTo(int peer) {
        return !linkTo.containsKey(peer) && !sharesProcessWith(peer);
    }

    /** Has a change that this rank made to the membership passed on. */
    void gossip() {
        loop.wake();
    }

    @Override
    public synchronized void received(Link link, byte[] message) {
        if (roster == null) {
            beforeStart.add(() -> received(link, message));
            return;
        }
        WireReader in = new WireReader(message, "control message");
        int kind = in.getByte();
        Integer peer = peerOf.get(link);
        if (peer == null) {
            greeted(link, kind, in, roster.id());
        } else if (kind == STATE) {
            membership.merge(in);
        } else if (kind == PAYLOAD) {
            receiver.receive(peer, in);
        } else {
            throw in.damaged("its kind is " + kind);
        }
    }

    @Override
    public synchronized void closed(Link link, String reason) {
        if (roster == null) {
            beforeStart.add(() -> closed(link, reason));
            return;
        }
        Integer peer = peerOf.remove(link);
        // A rank that leaves in good order has first told its neighbours that all are done.
        if (peer != null && !membership.allDone()) {
            membership.fail(peer, "Rank " + peer + " died or cannot be reached: " + reason + hint(link));
        }
    }

    @Override
    public synchronized void idle() {
        long version = membership.version();
        if (version == sentVersion || roster == null) {
            return;
        }
        sentVersion = version;
        byte[] state = state();
        peerOf.keySet().forEach(link -> link.send(state));
        receiver.membershipChanged();
        // With the next live rank as a neighbour the survivors stay connected, however many have died.
        int next = (rank + 1) % size;
        while (next != rank && membership.hasFailed(next)) {
            next = (next + 1) % size;
        }
        if (next != rank && !membership.allDone() && !membership.hasFailed(rank)) {
            link(next);
        }
    }

    @Override
    public void close() {
        synchronized (this) {
            if (roster != null) {
                IN_PROCESS.remove(List.of(roster.id(), (long) rank));
            }
        }
        loop.close();
    }

    private @Nullable Receiver inProcess(int peer) {
        return IN_PROCESS.get(List.of(Objects.requireNonNull(roster).id(), (long) peer));
    }

    private static String hint(Link link) {
        return link.isTrusted()
                ? ""
                : ". It was to listen at " + Addresses.format(link.remoteAddress())
                        + ": ranks connect on the network on"
                        + " which they met, which GDA_RENDEZVOUS or GDA_BIND chooses.";
    }

    private void greeted(Link link, int kind, WireReader in, long job) {
        if (kind != HELLO || in.getLong() != job) {
            link.close(); // from an earlier job of the same launch
            return;
        }
        int peer = in.getInt(0, size - 1);
        peerOf.put(link, peer);
        // If both ends called at once there are two links; each end keeps sending on one, which keeps the order.
        linkTo.putIfAbsent(peer, link);
        link.send(state());
    }

    private Link link(int peer) {
        Link link = linkTo.get(peer);
        if (link == null) {
            Roster joined = Objects.requireNonNull(roster);
            link = loop.connect(joined.contacts().get(peer).address());
            link.send(new WireWriter()
                    .putByte(HELLO)
                    .putLong(joined.id())
                    .putInt(rank)
                    .toBytes());
            link.send(state());
            linkTo.put(peer, link);
            peerOf.put(link, peer);
        }
        return link;
    }

    private byte[] state() {
        return membership.write(new WireWriter().putByte(STATE)).toBytes();
    }
}
