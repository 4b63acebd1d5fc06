package dev.gda.job.control;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.Deadline;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.launch.Launch;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** Messages and requests between ranks, over the {@link Mesh}. Thread-safe. */
public final class Messenger implements Mesh.Receiver, AutoCloseable {
    /** Answers requests on a background thread, so a rank serves its peers while it computes. */
    @FunctionalInterface
    public interface Service {
        WireWriter answer(int caller, WireReader request);
    }

    private static final int MESSAGE = 0;
    private static final int REQUEST = 1;
    private static final long NO_REPLY = 0;

    final Mailbox mailbox = new Mailbox();

    private final int rank;
    private final Membership membership;
    private final Map<String, Service> services = new ConcurrentHashMap<>();
    private final AtomicLong requests = new AtomicLong();
    private final ExecutorService worker;
    private @Nullable Mesh mesh;
    private volatile boolean closed;

    Messenger(int rank, Membership membership) {
        this.rank = rank;
        this.membership = membership;
        this.worker = Executors.newSingleThreadExecutor(
                Thread.ofPlatform().name("gda-service-" + rank).daemon().factory());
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

    /** Returns whether a rank is a thread of this process. */
    public boolean sharesProcessWith(int peer) {
        return mesh == null || mesh.sharesProcessWith(peer);
    }

    /** Returns whether the next message to a rank would open a connection. */
    public boolean needsLinkTo(int peer) {
        return mesh != null && mesh.needsLinkTo(peer);
    }

    /** Sends a request to a rank's service, and wants no answer. */
    public void tell(int peer, String service, WireWriter request) {
        if (peer == rank) {
            answer(rank, service, request.toBytes());
        } else if (!closed && !membership.hasFailed(peer) && !membership.allDone()) {
            sendRequest(peer, NO_REPLY, service, request);
        }
    }

    /** Sends a request to a rank's service, this rank's included. Close the result, or a late answer is kept. */
    Reply ask(int peer, String service, WireWriter request) {
        Reply reply = new Reply(new Mailbox.Key(peer, Mailbox.REPLIES, requests.incrementAndGet()));
        requireOpen();
        mailbox.expect(reply.key);
        if (peer == rank) {
            mailbox.deliver(reply.key, answer(rank, service, request.toBytes()));
        } else {
            sendRequest(peer, reply.key.sequence(), service, request);
        }
        return reply;
    }

    void send(int peer, long channel, long sequence, byte[] message) {
        send(
                peer,
                Mesh.payload()
                        .putByte(MESSAGE)
                        .putLong(channel)
                        .putLong(sequence)
                        .putBytes(message));
    }

    /** Passes on a change that this rank made to the membership. */
    void gossip() {
        mailbox.wakeAll();
        if (mesh != null) {
            mesh.gossip();
        }
    }

    @Override
    public void receive(int sender, WireReader in) {
        if (in.getByte() == MESSAGE) {
            mailbox.deliver(new Mailbox.Key(sender, in.getLong(), in.getLong()), in.getBytes());
            return;
        }
        long number = in.getLong();
        String service = in.getString();
        byte[] request = in.getBytes();
        try {
            worker.execute(() -> {
                byte[] reply = answer(sender, service, request);
                if (number != NO_REPLY && !closed) {
                    send(sender, Mailbox.REPLIES, number, reply);
                }
            });
        } catch (RejectedExecutionException closing) {
            // The caller learns from the link's end.
        }
    }

    @Override
    public void membershipChanged() {
        mailbox.wakeAll();
    }

    @Override
    public void close() {
        closed = true;
        mailbox.wakeAll();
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

    private void sendRequest(int peer, long number, String service, WireWriter request) {
        send(
                peer,
                Mesh.payload()
                        .putByte(REQUEST)
                        .putLong(number)
                        .putString(service)
                        .putBytes(request.toBytes()));
    }

    private void send(int peer, WireWriter payload) {
        Objects.requireNonNull(mesh).send(peer, payload);
    }

    private byte[] answer(int caller, String name, byte[] request) {
        try {
            Service service = services.get(name);
            if (service == null) {
                throw new IllegalStateException("it has closed its end");
            }
            byte[] answer =
                    service.answer(caller, new WireReader(request, "request")).toBytes();
            return new WireWriter().putBoolean(true).putBytes(answer).toBytes();
        } catch (RuntimeException e) {
            return new WireWriter()
                    .putBoolean(false)
                    .putString(String.valueOf(e.getMessage()))
                    .toBytes();
        }
    }

    /** The answer to a request, which may still come. */
    final class Reply implements AutoCloseable {
        final Mailbox.Key key;

        private Reply(Mailbox.Key key) {
            this.key = key;
        }

        /** Returns the answer, or null if none comes in time or its rank fails. */
        @Nullable
        WireReader by(Deadline deadline) {
            while (true) {
                long version = mailbox.version();
                boolean hopeless = closed || deadline.hasPassed() || membership.hasFailed(key.sender());
                byte[] reply = mailbox.take(key);
                if (reply != null || hopeless) {
                    return reply == null ? null : open(reply);
                }
                mailbox.awaitChange(version, deadline.nextSleepNanos(), "an answer");
            }
        }

        WireReader open(byte[] reply) {
            WireReader in = new WireReader(reply, "answer");
            if (!in.getBoolean()) {
                throw new GdaException("Rank " + key.sender() + " refused a request: " + in.getString());
            }
            return new WireReader(in.getBytes(), "answer");
        }

        @Override
        public void close() {
            mailbox.forget(key);
        }
    }
}
