package dev.gda.job.control;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.Deadline;
import dev.gda.api.failure.Failures;
import dev.gda.api.trace.FlightEvents;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.control.RendezvousServer.Kind;
import dev.gda.job.launch.Launch;
import dev.gda.link.Addresses;
import dev.gda.link.EventLoop;
import dev.gda.link.Link;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** One rank's connection to the rendezvous. */
final class RendezvousClient implements Link.Listener {
    private static final long LONGEST_RETRY_MILLIS = 500;
    private static final long LAST_ANSWER_SECONDS = 2;

    /** How long a better address may take before a worse one that works is used. */
    private static final long PREFERENCE_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final Launch launch;
    private final Deadline deadline;
    private final long stallNanos;
    private final String place;
    private final BlockingQueue<Event> events = new LinkedBlockingQueue<>();
    private boolean stalled;

    private RendezvousClient(Launch launch, Settings settings) {
        this.launch = launch;
        this.deadline = new Deadline(settings.get(Settings.STARTUP));
        this.stallNanos = StallWatch.stallNanos(settings);
        this.place = "the rendezvous at "
                + launch.rendezvous().stream().map(Addresses::format).collect(Collectors.joining(" or "));
    }

    /** Joins, with the contact that {@code listen} makes on its address in the network that the ranks meet on. */
    static Roster join(Launch launch, Settings settings, Function<InetAddress, Roster.Contact> listen) {
        RendezvousClient client = new RendezvousClient(launch, settings);
        try (EventLoop loop = new EventLoop("gda-join", launch.secret(), settings.get(Settings.LIVENESS), client)) {
            Link link = client.connect(loop);
            link.send(RendezvousServer.message(Kind.JOIN)
                    .putInt(launch.rank())
                    .putInt(launch.size())
                    .toBytes());
            WireReader network = client.await(link, Kind.NETWORK);
            InetSocketAddress local = network.getBoolean() ? Addresses.read(network) : link.localAddress();
            WireWriter out = RendezvousServer.message(Kind.CONTACT).putInt(launch.rank());
            listen.apply(local.getAddress()).write(out);
            link.send(out.toBytes());
            return Roster.read(client.await(link, Kind.ROSTER), launch.size());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw Failures.interrupted(client.place);
        }
    }

    @Override
    public void opened(Link link) {
        events.add(new Opened(link));
    }

    @Override
    public void received(Link link, byte[] message) {
        events.add(new Received(link, new WireReader(message, "answer from the rendezvous")));
    }

    @Override
    public void closed(Link link, String reason) {
        events.add(new Closed(link, reason));
    }

    /**
     * Tries all addresses at once, and takes the best that works. The rank that opens the rendezvous may start after this
     * one, so a refused connection is tried again.
     */
    private Link connect(EventLoop loop) throws InterruptedException {
        Map<InetSocketAddress, Link> attempts = new HashMap<>();
        String problem = "it does not answer";
        long pause = 10;
        for (long retryAt = System.nanoTime(); !deadline.hasPassed(); ) {
            if (System.nanoTime() - retryAt >= 0) {
                for (InetSocketAddress named : launch.rendezvous()) {
                    InetSocketAddress address = Addresses.resolve(named);
                    if (address.isUnresolved()) {
                        problem = "there is no host of that name";
                    } else {
                        attempts.computeIfAbsent(named, _ -> loop.connect(address));
                    }
                }
                retryAt = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(pause);
                pause = Math.min(2 * pause, LONGEST_RETRY_MILLIS);
            }
            Event event =
                    events.poll(Math.min(retryAt - System.nanoTime(), deadline.nextSleepNanos()), TimeUnit.NANOSECONDS);
            if (event instanceof Opened(Link link)) {
                return best(
                        link,
                        launch.rendezvous().stream()
                                .map(attempts::get)
                                .filter(Objects::nonNull)
                                .toList());
            }
            if (event instanceof Closed(Link link, String reason)) {
                if (link.hadWrongSecret() && launch.rendezvous().size() == 1) {
                    throw new GdaException(
                            "Rank " + launch.rank() + " was refused by " + place + ", which holds another"
                                    + " secret. Give every rank the same secret, and each job a port of its own.");
                }
                attempts.values().remove(link);
                problem = reason;
            }
        }
        throw timedOut("to reach " + place + " (" + problem + ")");
    }

    /** Waits a little for the attempts that come before one that works, so that all ranks pick the same network. */
    private Link best(Link works, List<Link> inOrder) throws InterruptedException {
        List<Link> left = new ArrayList<>(inOrder);
        long end = System.nanoTime() + PREFERENCE_NANOS;
        while (!left.getFirst().isTrusted() && end - System.nanoTime() > 0) {
            if (events.poll(end - System.nanoTime(), TimeUnit.NANOSECONDS) instanceof Closed closed) {
                if (closed.link().equals(works)) {
                    throw lost(closed);
                }
                left.remove(closed.link());
            }
        }
        return left.stream().filter(Link::isTrusted).findFirst().orElse(works);
    }

    /** Waits for an answer of this kind, and asks who is missing when that takes long. */
    private WireReader await(Link link, Kind wanted) throws InterruptedException {
        while (true) {
            boolean mayStall = !stalled && stallNanos < deadline.remainingNanos();
            Event event = next(link, mayStall ? stallNanos : deadline.remainingNanos());
            if (event == null) {
                stalled = true;
                link.send(RendezvousServer.message(Kind.WHO_IS_MISSING).toBytes());
                event = next(link, TimeUnit.SECONDS.toNanos(LAST_ANSWER_SECONDS));
            }
            if (event instanceof Closed closed) {
                throw lost(closed);
            } else if (event instanceof Received(Link _, WireReader in)) {
                Kind kind = in.getEnum(Kind.class);
                if (kind == wanted) {
                    return in;
                }
                takeOtherAnswer(kind, in);
            } else if (deadline.hasPassed()) {
                throw timedOut("for the other ranks at " + place);
            }
        }
    }

    private @Nullable Event next(Link link, long nanos) throws InterruptedException {
        Deadline limit = new Deadline(Duration.ofNanos(Math.max(1, nanos)));
        Event event;
        do {
            event = limit.poll(events);
        } while (event != null && (event instanceof Opened || !event.link().equals(link)));
        return event;
    }

    /** Returns only if ranks are missing and there is still time for them. */
    private void takeOtherAnswer(Kind kind, WireReader in) {
        switch (kind) {
            case MISSING -> {
                String missing = in.getString();
                if (deadline.hasPassed()) {
                    throw timedOut("for " + missing + " at " + place);
                }
                reportStall(missing, in.getInt());
            }
            case RANK_FAILED -> {
                int rank = in.getInt();
                throw new PeerFailedException(
                        rank, "Rank " + rank + " failed before the job started: " + in.getString());
            }
            case REFUSED ->
                throw new GdaException("Rank " + launch.rank() + " was refused by " + place + ": " + in.getString());
            default -> throw in.damaged("it is out of turn");
        }
    }

    private GdaException lost(Closed closed) {
        return new GdaException("Rank " + launch.rank() + " lost " + place + " before the job started: "
                + closed.reason() + ". See why the launcher or rank 0 ended.");
    }

    /** The lowest rank that has come speaks for all. */
    private void reportStall(String missing, int reporter) {
        FlightEvents.stall(launch.rank(), missing + " to join the job", deadline.elapsedNanos(), false);
        if (reporter == launch.rank()) {
            LoggerFactory.getLogger(StallWatch.class).warn("The job has not started. Not yet joined: {}.", missing);
        }
    }

    private GdaTimeoutException timedOut(String what) {
        FlightEvents.stall(launch.rank(), "the job to start: it waited " + what, deadline.elapsedNanos(), true);
        return new GdaTimeoutException("Rank " + launch.rank() + " waited " + deadline + " " + what
                + ". Check that all ranks start and can reach that address, or raise GDA_STARTUP. GDA_RENDEZVOUS"
                + " sets the address, or GDA_BIND on rank 0 where the launcher passes it on.");
    }

    private sealed interface Event {
        Link link();
    }

    private record Opened(Link link) implements Event {}

    private record Received(Link link, WireReader message) implements Event {}

    private record Closed(Link link, String reason) implements Event {}
}
