package dev.gda.job.control;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.link.Addresses;
import dev.gda.link.EventLoop;
import dev.gda.link.Link;
import dev.gda.link.Secret;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Collects every rank's contact and gives all of them the roster; then it is ready for the same ranks to join again.
 * The job does not depend on it once it has started.
 */
public final class RendezvousServer implements AutoCloseable {
    /** The messages between a rank and the rendezvous. */
    enum Kind {
        JOIN,
        /** The answer to JOIN: the address to listen on, unless it is the link's own. */
        NETWORK,
        CONTACT,
        WHO_IS_MISSING,
        ROSTER,
        MISSING,
        RANK_FAILED,
        REFUSED
    }

    private static final int NOBODY = -1;

    private final int size;
    private final EventLoop loop;
    private final InetSocketAddress address;
    private final Map<Integer, Link> arrivals = new TreeMap<>();
    private final Map<Integer, Roster.Contact> contacts = new TreeMap<>();

    /** Those who came by loopback, and wait to hear by which of this host's addresses other hosts come. */
    private final List<Link> awaitingNetwork = new ArrayList<>();

    private final boolean onAllAddresses;
    private @Nullable InetSocketAddress outward;
    private int endedRank = NOBODY;

    public RendezvousServer(int size, Secret secret, InetSocketAddress bindTo, Duration liveness) {
        this.size = size;
        this.onAllAddresses = bindTo.getAddress().isAnyLocalAddress();
        this.loop = new EventLoop("gda-rendezvous", secret, liveness, new Link.Listener() {
            @Override
            public void received(Link link, byte[] message) {
                handle(link, new WireReader(message, "rendezvous message"));
            }

            @Override
            public void closed(Link link, String reason) {
                left(link, reason);
            }
        });
        try {
            this.address = loop.listen(
                    bindTo,
                    "Choose another address or port with GDA_RENDEZVOUS. Where the launcher names the place, GDA_PORT"
                            + " changes the port; where the port is any free one, GDA_BIND changes the address.");
        } catch (RuntimeException e) {
            loop.close();
            throw e;
        }
    }

    public InetSocketAddress address() {
        return address;
    }

    /** Notes that a rank will never come, which fails those who wait for it, now or later. */
    public synchronized void rankEnded(int rank) {
        if (endedRank == NOBODY) {
            endedRank = rank;
        }
        fail(endedRank, "it ended");
    }

    @Override
    public void close() {
        loop.close();
    }

    private synchronized void handle(Link link, WireReader in) {
        switch (in.getEnum(Kind.class)) {
            case JOIN -> join(link, in);
            case CONTACT -> takeContact(link, in.getInt(), Roster.Contact.read(in));
            case WHO_IS_MISSING -> {
                List<Integer> missing = IntStream.range(0, size)
                        .filter(rank -> !arrivals.containsKey(rank))
                        .boxed()
                        .toList();
                int lowestHere = arrivals.keySet().stream().findFirst().orElse(NOBODY);
                link.send(message(Kind.MISSING)
                        .putString(Ranks.describe(missing))
                        .putInt(lowestHere)
                        .toBytes());
            }
            default -> throw in.damaged("it is an answer");
        }
    }

    private void join(Link link, WireReader in) {
        int rank = in.getInt(0, Integer.MAX_VALUE);
        int claimedSize = in.getInt(rank + 1, Integer.MAX_VALUE);
        if (claimedSize != size) {
            refuse(
                    link,
                    "it is for a job of " + size + " ranks, not " + claimedSize + ". Give every rank the same size.");
        } else if (arrivals.putIfAbsent(rank, link) != null) {
            refuse(link, "rank " + rank + " has joined already. Give every process a rank of its own.");
        } else if (endedRank != NOBODY) {
            fail(endedRank, "it ended");
        } else {
            tellNetwork(link);
        }
    }

    private void tellNetwork(Link link) {
        boolean byLoopback = link.localAddress().getAddress().isLoopbackAddress();
        if (onAllAddresses && byLoopback) {
            awaitingNetwork.add(link);
        } else {
            outward = outward == null ? link.localAddress() : outward;
            link.send(message(Kind.NETWORK).putBoolean(false).toBytes());
        }
        if (outward != null || arrivals.size() == size) {
            WireWriter out = message(Kind.NETWORK).putBoolean(outward != null);
            if (outward != null) {
                Addresses.write(out, outward);
            }
            awaitingNetwork.forEach(waiting -> waiting.send(out.toBytes()));
            awaitingNetwork.clear();
        }
    }

    private void takeContact(Link link, int rank, Roster.Contact contact) {
        // A rank whose attempt has been failed meanwhile is about to hear so.
        if (link.equals(arrivals.get(rank)) && contacts.put(rank, contact) == null && contacts.size() == size) {
            WireWriter out = message(Kind.ROSTER);
            new Roster(ThreadLocalRandom.current().nextLong(), List.copyOf(contacts.values())).write(out);
            answerAll(out);
        }
    }

    private synchronized void left(Link link, String reason) {
        for (Map.Entry<Integer, Link> arrival : arrivals.entrySet()) {
            if (arrival.getValue().equals(link)) {
                fail(arrival.getKey(), reason);
                return;
            }
        }
    }

    private void fail(int rank, String reason) {
        answerAll(message(Kind.RANK_FAILED).putInt(rank).putString(reason));
    }

    private void answerAll(WireWriter answer) {
        byte[] bytes = answer.toBytes();
        arrivals.values().forEach(link -> link.send(bytes));
        arrivals.clear();
        contacts.clear();
        awaitingNetwork.clear();
        outward = null;
    }

    private static void refuse(Link link, String why) {
        link.send(message(Kind.REFUSED).putString(why).toBytes());
    }

    static WireWriter message(Kind kind) {
        return new WireWriter().putEnum(kind);
    }
}
