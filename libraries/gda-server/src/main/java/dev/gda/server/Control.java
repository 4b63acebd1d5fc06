package dev.gda.server;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.concurrent.Deadline;
import dev.gda.api.failure.Failures;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.link.Addresses;
import dev.gda.link.Link;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** The socket beside a queue pair: it carries the set-up, the user's messages and the goodbye. Thread-safe. */
final class Control {
    private static final byte SET_UP = 1;
    private static final byte MESSAGE = 2;
    private static final byte GOODBYE = 3;

    final String peer;
    final Mailbox messages;

    /** Completes with why the connection is over. Its callbacks must not wait. */
    final CompletableFuture<End> ended = new CompletableFuture<>();

    private final Link link;
    private final Mailbox setUp = new Mailbox(Runnable::run);

    Control(Link link, String role, Executor executor) {
        this.link = link;
        this.peer = "the " + role + " at " + Addresses.format(link.remoteAddress());
        this.messages = new Mailbox(executor);
    }

    InetSocketAddress address() {
        return link.remoteAddress();
    }

    void send(byte[] message) {
        if (message.length >= Link.MAX_MESSAGE) {
            throw new IllegalArgumentException("A message must be shorter than " + Link.MAX_MESSAGE + " bytes, not "
                    + message.length + ". Move bulk data with puts and gets.");
        }
        throwIfEnded();
        send(MESSAGE, message);
    }

    void tell(WireWriter step) {
        send(SET_UP, step.toBytes());
    }

    /** Waits for the peer's next step of the set-up. */
    WireReader hear(Deadline deadline) {
        long nanos = deadline.remainingNanos();
        if (nanos <= 0) {
            throw timedOut(deadline);
        }
        try {
            return new WireReader(setUp.receive().get(nanos, TimeUnit.NANOSECONDS), "set-up message from " + peer);
        } catch (ExecutionException e) {
            throw Failures.here(ended.join().cause());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw Failures.interrupted(peer);
        } catch (TimeoutException e) {
            throw timedOut(deadline);
        }
    }

    void received(byte[] frame) {
        byte[] body = Arrays.copyOfRange(frame, 1, frame.length);
        switch (frame[0]) {
            case SET_UP -> setUp.add(body);
            case MESSAGE -> messages.add(body);
            case GOODBYE -> end(peerFailure("Lost " + peer + ": it closed the connection"), true);
            default -> throw new GdaException("it does not speak a node's protocol");
        }
    }

    void lost(String reason) {
        String cure = link.hadWrongSecret() ? "Give both nodes the same secret." : "Check that a node listens there.";
        end(
                link.isTrusted()
                        ? peerFailure("Lost " + peer + ": " + reason)
                        : peerFailure("Cannot connect to " + peer + ": " + reason + ". " + cure),
                false);
    }

    void close() {
        if (!ended.isDone()) {
            send(GOODBYE, new byte[0]);
        }
        end(new GdaException("The connection to " + peer + " is closed"), true);
    }

    void end(GdaException cause, boolean orderly) {
        if (ended.complete(new End(cause, orderly))) {
            link.close();
            setUp.end(cause);
            messages.end(cause);
        }
    }

    void throwIfEnded() {
        if (ended.isDone()) {
            throw Failures.here(ended.join().cause());
        }
    }

    private void send(byte kind, byte[] body) {
        link.send(ByteBuffer.allocate(1 + body.length).put(kind).put(body).array());
    }

    private GdaTimeoutException timedOut(Deadline deadline) {
        return new GdaTimeoutException("Timed out after " + deadline + " setting up the connection with " + peer
                + ". Check that it is a node and not a job's rendezvous, or raise GDA_STARTUP.");
    }

    private static PeerFailedException peerFailure(String message) {
        return new PeerFailedException(PeerFailedException.NO_RANK, message);
    }

    /** It is orderly if either side called close. */
    record End(GdaException cause, boolean orderly) {}
}
