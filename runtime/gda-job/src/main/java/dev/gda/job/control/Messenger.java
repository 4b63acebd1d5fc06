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
import dev.gda.job.launch.Launch;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** Letters and requests between ranks, over the {@link Mesh}. Thread-safe. */
public final class Messenger implements Mesh.Receiver, AutoCloseable {
    /** Answers requests on a background thread, so a rank serves its peers while it computes. */
    @FunctionalInterface
    public interface Service {
        byte[] answer(int caller, WireReader request);
    }

    private static final int LETTER = 0;
    private static final int REQUEST = 1;

    private final int rank;
    private final Duration requestLimit;
    private final Membership membership;
    private final Mailbox mailbox = new Mailbox();
    private final Map<String, Service> services = new ConcurrentHashMap<>();
    private final AtomicLong requests = new AtomicLong();
    private final ExecutorService worker;
    private final StallWatch stalls;
    private @Nullable Mesh mesh;
    private volatile boolean closed;

    Messenger(int rank, int size, Settings settings, Membership membership) {
        this.rank = rank;
        this.requestLimit = settings.get(Settings.STARTUP);
        this.membership = membership;
        this.worker = Executors.newSingleThreadExecutor(
                Thread.ofPlatform().name("gda-service-" + rank).daemon().factory());
        this.stalls = new StallWatch(rank, size, settings, membership, this);
    }

    /** Makes the mesh. A job of one needs none. */
    Mesh openMesh(Launch launch, Settings settings) {
        mesh = new Mesh(rank, launch.size(), launch.secret(), settings, membership, this);
        return mesh;
    }

    /** Answers requests for {@code name} until the returned action is run. */
    public Runnable serve(String name, Service service) {
        services.put(name, service);
        return () -> services.remove(name);
    }

    /** Asks a rank's service, this rank's included, and waits for the answer. */
    public WireReader request(int peer, String service, WireWriter question) {
        byte[] reply = peer == rank
                ? answer(rank, service, question.toBytes())
                : await(
                        ask(peer, service, question),
                        requestLimit,
                        "rank " + peer + " to answer",
                        () -> requireAnswerable(peer));
        return unwrap(peer, reply);
    }

    /** Sends a question to another rank's service, and returns the name of the answer. */
    Mailbox.Key ask(int peer, String service, WireWriter question) {
        long number = requests.incrementAndGet();
        sendRequest(peer, number, service, question);
        return new Mailbox.Key(peer, Mailbox.REPLIES, number);
    }

    /** Returns the answer to {@link #ask}, or null if none comes in time or its rank fails. */
    @Nullable
    WireReader answerBy(Mailbox.Key key, Deadline deadline) {
        while (true) {
            long stirs = mailbox.stirs();
            boolean hopeless = closed || deadline.hasPassed() || membership.hasFailed(key.sender());
            byte[] reply = mailbox.take(key, stirs, hopeless ? 0 : deadline.remainingNanos(), "an answer");
            if (reply != null || hopeless) {
                return reply == null ? null : unwrap(key.sender(), reply);
            }
        }
    }

    private static WireReader unwrap(int peer, byte[] reply) {
        WireReader in = new WireReader(reply, "answer");
        if (!in.getBoolean()) {
            throw new GdaException("Rank " + peer + " refused a request: " + in.getString());
        }
        return new WireReader(in.getBytes(), "answer");
    }

    /** Asks a rank's service, and does not wait for the answer. */
    public void tell(int peer, String service, WireWriter news) {
        if (peer == rank) {
            answer(rank, service, news.toBytes());
        } else if (!closed && !membership.hasFailed(peer) && !membership.allDone()) {
            sendRequest(peer, 0, service, news);
        }
    }

    /** The number 0 asks for no answer. */
    private void sendRequest(int peer, long number, String service, WireWriter question) {
        send(
                peer,
                Mesh.payload()
                        .putByte(REQUEST)
                        .putLong(number)
                        .putString(service)
                        .putBytes(question.toBytes()));
    }

    void post(int peer, long channel, long sequence, byte[] letter) {
        send(
                peer,
                Mesh.payload()
                        .putByte(LETTER)
                        .putLong(channel)
                        .putLong(sequence)
                        .putBytes(letter));
    }

    /** Waits for a letter. {@code check} runs whenever the membership may have changed, and throws to end the wait. */
    byte[] await(Mailbox.Key key, Duration limit, String what, Runnable check) {
        try (var _ = stalls.blockedOn(() -> what, 0)) {
            return await(key, new Deadline(limit), what, check);
        }
    }

    /** Reports a wait that has stalled or timed out, and returns sentences on the other ranks. */
    String stalled(String what, Deadline deadline, boolean timedOut) {
        FlightEvents.stall(rank, what, deadline.elapsedNanos(), timedOut);
        return stalls.stalled(what, deadline.elapsedNanos());
    }

    StallWatch stalls() {
        return stalls;
    }

    private byte[] await(Mailbox.Key key, Deadline deadline, String what, Runnable check) {
        long stallAt = stalls.stallNanos();
        while (true) {
            long stirs = mailbox.stirs();
            byte[] letter = mailbox.take(key, stirs, 0, what);
            if (letter == null) {
                requireOpen();
                check.run();
                letter = mailbox.take(
                        key, stirs, Math.min(deadline.remainingNanos(), stallAt - deadline.elapsedNanos()), what);
            }
            if (letter != null) {
                return letter;
            }
            if (deadline.hasPassed()) {
                throw new GdaTimeoutException("Rank " + rank + " timed out after " + deadline + " waiting for " + what
                        + "." + stalled(what, deadline, true)
                        + " If that is merely slow, allow more time (GDA_TIMEOUT, or GDA_STARTUP for connecting).");
            }
            if (deadline.elapsedNanos() >= stallAt) {
                stallAt = Long.MAX_VALUE;
                stalled(what, deadline, false);
            }
        }
    }

    Mailbox mailbox() {
        return mailbox;
    }

    /** Passes on a change that this rank made to the membership. */
    void spread() {
        mailbox.stir();
        if (mesh != null) {
            mesh.spread();
        }
    }

    @Override
    public void receive(int sender, WireReader in) {
        if (in.getByte() == LETTER) {
            mailbox.deliver(new Mailbox.Key(sender, in.getLong(), in.getLong()), in.getBytes());
            return;
        }
        long number = in.getLong();
        String service = in.getString();
        byte[] question = in.getBytes();
        try {
            worker.execute(() -> {
                byte[] reply = answer(sender, service, question);
                if (number != 0 && !closed) {
                    Objects.requireNonNull(mesh)
                            .send(
                                    sender,
                                    Mesh.payload()
                                            .putByte(LETTER)
                                            .putLong(Mailbox.REPLIES)
                                            .putLong(number)
                                            .putBytes(reply));
                }
            });
        } catch (RejectedExecutionException closing) {
            // The caller learns from the link's end.
        }
    }

    @Override
    public void membershipChanged() {
        mailbox.stir();
    }

    @Override
    public void close() {
        closed = true;
        mailbox.stir();
        // Unlike awaitTermination, this also waits when the caller was interrupted; a service never waits long.
        worker.close();
        if (mesh != null) {
            mesh.close();
        }
    }

    void requireOpen() {
        if (closed) {
            throw new IllegalStateException("This job is closed");
        }
    }

    /** Once all are done, ranks leave without answering, and their going counts as no failure. */
    private void requireAnswerable(int peer) {
        requireAlive(peer);
        if (membership.allDone()) {
            throw new GdaException("Rank " + peer + " will not answer: every rank has closed the job or failed");
        }
    }

    private void requireAlive(int peer) {
        if (membership.hasFailed(peer) || membership.hasFailed(rank)) {
            for (PeerFailedException failure : membership.failures()) {
                if (failure.rank() == peer || failure.rank() == rank) {
                    throw Failures.here(failure);
                }
            }
        }
    }

    private void send(int peer, WireWriter payload) {
        requireOpen();
        Objects.requireNonNull(mesh).send(peer, payload);
    }

    private byte[] answer(int caller, String name, byte[] question) {
        try {
            Service service = services.get(name);
            if (service == null) {
                throw new IllegalStateException("it has closed its end");
            }
            byte[] answer = service.answer(caller, new WireReader(question, "request"));
            return new WireWriter().putBoolean(true).putBytes(answer).toBytes();
        } catch (RuntimeException e) {
            return new WireWriter()
                    .putBoolean(false)
                    .putString(String.valueOf(e.getMessage()))
                    .toBytes();
        }
    }
}
