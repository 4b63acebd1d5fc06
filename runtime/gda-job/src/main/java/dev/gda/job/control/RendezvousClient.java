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
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** One rank's visit to the rendezvous. */
final class RendezvousClient implements Link.Listener {
    private static final long LONGEST_RETRY_MILLIS = 500;
    private static final long LAST_WORD_SECONDS = 2;

    private final Launch launch;
    private final Deadline deadline;
    private final long stallNanos;
    private final String place;
    private final BlockingQueue<Event> events = new LinkedBlockingQueue<>();

    private RendezvousClient(Launch launch, Settings settings) {
        this.launch = launch;
        this.deadline = new Deadline(settings.get(Settings.STARTUP));
        this.stallNanos = StallWatch.stallNanos(settings);
        this.place = "the rendezvous at " + Addresses.format(launch.rendezvous());
    }

    /** Joins, with the contact that {@code listen} makes on the local address that reaches the rendezvous. */
    static Roster join(Launch launch, Settings settings, Function<InetAddress, Roster.Contact> listen) {
        RendezvousClient client = new RendezvousClient(launch, settings);
        try (EventLoop loop = new EventLoop("gda-join", launch.secret(), settings.get(Settings.LIVENESS), client)) {
            Link link = client.connect(loop);
            WireWriter out =
                    RendezvousServer.message(Kind.JOIN).putInt(launch.rank()).putInt(launch.size());
            listen.apply(link.localAddress().getAddress()).write(out);
            link.send(out.toBytes());
            return client.awaitRoster(link);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw Failures.interrupted(client.place);
        }
    }

    @Override
    public void opened(Link link) {
        events.add(new Opened());
    }

    @Override
    public void received(Link link, byte[] message) {
        events.add(new Received(new WireReader(message, "answer from the rendezvous")));
    }

    @Override
    public void closed(Link link, String reason) {
        events.add(new Closed(reason));
    }

    /** The rank that hosts the rendezvous may start after this one, so a refused connection is tried again. */
    private Link connect(EventLoop loop) throws InterruptedException {
        String problem = "it does not answer";
        for (long pause = 10; !deadline.hasPassed(); pause = Math.min(2 * pause, LONGEST_RETRY_MILLIS)) {
            InetSocketAddress address = Addresses.resolve(launch.rendezvous());
            if (address.isUnresolved()) {
                problem = "there is no host of that name";
            } else {
                Link link = loop.connect(address);
                Event event = events.poll(deadline.remainingNanos(), TimeUnit.NANOSECONDS);
                if (event instanceof Opened) {
                    return link;
                }
                if (link.hadWrongSecret()) {
                    throw new GdaException(
                            "Rank " + launch.rank() + " was refused by " + place + ", which holds another"
                                    + " secret. Give every rank the same secret, and each job a port of its own.");
                }
                problem = event instanceof Closed(String reason) ? reason : problem;
            }
            Thread.sleep(pause);
        }
        throw timedOut("to reach " + place + " (" + problem + ")");
    }

    private Roster awaitRoster(Link link) throws InterruptedException {
        Event event = events.poll(Math.min(stallNanos, deadline.remainingNanos()), TimeUnit.NANOSECONDS);
        if (event == null && !deadline.hasPassed()) {
            link.send(RendezvousServer.message(Kind.WHO_IS_MISSING).toBytes());
        }
        while (true) {
            event = event == null ? events.poll(deadline.remainingNanos(), TimeUnit.NANOSECONDS) : event;
            if (event == null) {
                link.send(RendezvousServer.message(Kind.WHO_IS_MISSING).toBytes());
                event = events.poll(LAST_WORD_SECONDS, TimeUnit.SECONDS);
            }
            Roster roster = read(event);
            if (roster != null) {
                return roster;
            }
            event = null;
        }
    }

    /** Returns null if ranks are missing and there is still time for them. */
    private @Nullable Roster read(@Nullable Event event) {
        if (event instanceof Closed(String reason)) {
            throw new GdaException("Rank " + launch.rank() + " lost " + place + " before the job started: " + reason
                    + ". See why the launcher or rank 0 ended.");
        }
        if (!(event instanceof Received(WireReader in))) {
            throw timedOut("for the other ranks at " + place);
        }
        return switch (in.getEnum(Kind.class)) {
            case ROSTER -> Roster.read(in, launch.size());
            case MISSING -> {
                String missing = in.getString();
                if (deadline.hasPassed()) {
                    throw timedOut("for " + missing + " at " + place);
                }
                reportStall(missing, in.getInt());
                yield null;
            }
            case RANK_FAILED -> {
                int rank = in.getInt();
                throw new PeerFailedException(
                        rank, "Rank " + rank + " failed before the job started: " + in.getString());
            }
            case REFUSED ->
                throw new GdaException("Rank " + launch.rank() + " was refused by " + place + ": " + in.getString());
            case JOIN, WHO_IS_MISSING -> throw in.damaged("it is a question");
        };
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
                + ". Check that all ranks start and can reach that address, or raise GDA_STARTUP.");
    }

    private sealed interface Event {}

    private record Opened() implements Event {}

    private record Received(WireReader message) implements Event {}

    private record Closed(String reason) implements Event {}
}
