package dev.gda.job.control;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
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

/**
 * Collects every rank's contact and gives all of them the roster; then it is ready for the same ranks to join again.
 * The job does not depend on it once it has started.
 */
public final class RendezvousServer implements AutoCloseable {
    /** The messages between a rank and the rendezvous. */
    enum Kind {
        JOIN,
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
    private final Map<Integer, Arrival> arrivals = new TreeMap<>();
    private int endedRank = NOBODY;

    public RendezvousServer(int size, Secret secret, InetSocketAddress bindTo, Duration liveness) {
        this.size = size;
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
            this.address = loop.listen(bindTo);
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
        if (in.getEnum(Kind.class) == Kind.WHO_IS_MISSING) {
            List<Integer> missing = new ArrayList<>();
            for (int rank = 0; rank < size; rank++) {
                if (!arrivals.containsKey(rank)) {
                    missing.add(rank);
                }
            }
            int lowestHere = arrivals.keySet().stream().findFirst().orElse(NOBODY);
            link.send(message(Kind.MISSING)
                    .putString(Ranks.describe(missing))
                    .putInt(lowestHere)
                    .toBytes());
            return;
        }
        int rank = in.getInt(0, Integer.MAX_VALUE);
        int claimedSize = in.getInt(rank + 1, Integer.MAX_VALUE);
        Roster.Contact contact = Roster.Contact.read(in);
        if (claimedSize != size) {
            refuse(
                    link,
                    "it is for a job of " + size + " ranks, not " + claimedSize + ". Give every rank the same size.");
        } else if (arrivals.putIfAbsent(rank, new Arrival(link, contact)) != null) {
            refuse(link, "rank " + rank + " has joined already. Give every process a rank of its own.");
        } else if (endedRank != NOBODY) {
            fail(endedRank, "it ended");
        } else if (arrivals.size() == size) {
            WireWriter out = message(Kind.ROSTER);
            List<Roster.Contact> contacts =
                    arrivals.values().stream().map(Arrival::contact).toList();
            new Roster(ThreadLocalRandom.current().nextLong(), contacts).write(out);
            answerAll(out);
        }
    }

    private synchronized void left(Link link, String reason) {
        for (Map.Entry<Integer, Arrival> arrival : arrivals.entrySet()) {
            if (arrival.getValue().link().equals(link)) {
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
        arrivals.values().forEach(arrival -> arrival.link().send(bytes));
        arrivals.clear();
    }

    private static void refuse(Link link, String why) {
        link.send(message(Kind.REFUSED).putString(why).toBytes());
    }

    static WireWriter message(Kind kind) {
        return new WireWriter().putEnum(kind);
    }

    private record Arrival(Link link, Roster.Contact contact) {}
}
