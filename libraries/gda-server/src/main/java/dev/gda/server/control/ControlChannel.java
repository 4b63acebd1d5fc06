package dev.gda.server.control;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.Deadline;
import dev.gda.api.failure.Failures;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.link.Addresses;
import dev.gda.link.Link;
import dev.gda.server.NodeCounter;
import dev.gda.server.message.FlowControl;
import dev.gda.server.message.InboundQueue;
import dev.gda.server.message.Receive;
import dev.gda.server.observe.Tally;
import dev.gda.server.request.PipeReader;
import dev.gda.server.request.Replies;
import dev.gda.server.request.RequestFrame;
import dev.gda.server.request.Requests;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The socket beside the queue pairs. It carries the set-up, the user's messages and their credit, the library's own calls,
 * the close, and the user's requests unless they have a shared pipe. Thread-safe.
 */
public final class ControlChannel {
    private static final byte SET_UP = 1;
    private static final byte MESSAGE = 2;
    private static final byte CLOSE = 3;
    private static final byte CREDIT = 4;
    private static final byte REQUESTS = 5;
    private static final byte CALLS = 6;

    /** The steps of the set-up alternate, so few are ever waiting. */
    private static final int MOST_STEPS = 16;

    /** After a transfer fails, messages may still be in the socket. Receives wait this long at most for its end. */
    private static final int LAST_MESSAGES_SECONDS = 2;

    public final String peer;

    /** Completes with why the connection is over. Its callbacks must not wait. */
    public final CompletableFuture<End> ended = new CompletableFuture<>();

    public final Tally tally;
    public final Requests requests;
    public final Replies replies;

    /** The requests that the two ends make of each other for transfers, and the answers to the peer's. */
    public final Requests calls;

    public final Replies returns;

    private final Link link;
    private final FlowControl flow;
    private final InboundQueue messages;
    private final BlockingQueue<byte[]> setUp = new ArrayBlockingQueue<>(MOST_STEPS);
    private volatile PipeReader.@Nullable End pipe;
    private CompletableFuture<@Nullable Void> lastNotification = CompletableFuture.completedFuture(null);

    public ControlChannel(Link link, String role, Settings settings, Tally whole) {
        this.link = link;
        this.peer = "the " + role + " at " + Addresses.format(link.remoteAddress());
        this.flow = new FlowControl(
                peer,
                settings,
                limit -> send(CREDIT, new WireWriter().putLong(limit).toBytes()));
        this.messages = new InboundQueue(flow);
        this.tally = new Tally(whole);
        this.requests = new Requests(peer, REQUESTS, true, tally, this::sendRequestFrame);
        this.replies = new Replies(REQUESTS, tally, this::sendRequestFrame);
        Tally unseen = new Tally(null);
        this.calls = new Requests(peer, CALLS, false, unseen, link::send);
        this.returns = new Replies(CALLS, unseen, link::send);
    }

    public InetSocketAddress address() {
        return link.remoteAddress();
    }

    InetAddress localAddress() {
        return link.localAddress().getAddress();
    }

    public void send(byte[] message, boolean mayWait) {
        flow.acquire(checked(message), mayWait);
        sendMessage(message);
    }

    public boolean trySend(byte[] message) {
        boolean hasCredit = flow.tryAcquire(checked(message));
        if (hasCredit) {
            sendMessage(message);
        }
        return hasCredit;
    }

    /** Sends a message as soon as there is credit, behind the earlier ones of this call. */
    public synchronized CompletableFuture<@Nullable Void> notifyPeer(byte[] message) {
        // Off the stack of the one before, since a long line of them may get credit at once.
        lastNotification = lastNotification.isDone()
                ? sendWhenWritable(message)
                : lastNotification
                        .handle((_, _) -> message)
                        .thenComposeAsync(this::sendWhenWritable, Thread::startVirtualThread);
        return lastNotification;
    }

    public CompletableFuture<@Nullable Void> whenWritable() {
        return flow.whenWritable();
    }

    public CompletableFuture<byte[]> receive() {
        return Receive.from(messages);
    }

    /** Moves the requests off the socket. */
    void use(PipeReader.End shared) {
        pipe = shared;
        if (ended.isDone()) {
            endRequests();
        }
    }

    void sendStep(WireWriter step) {
        send(SET_UP, step.toBytes());
    }

    /** Waits for the peer's next step of the set-up. */
    WireReader awaitStep(Deadline deadline) {
        try {
            byte[] step = deadline.hasPassed() ? null : deadline.poll(setUp);
            if (step == null || step.length == 0) {
                throwIfEnded();
                throw timedOut(deadline);
            }
            return new WireReader(step, "set-up message from " + peer);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw Failures.interrupted(peer);
        }
    }

    /** Tells whether a frame is a request or a reply, so that another may well follow at once. */
    public static boolean isOfRequest(byte[] frame) {
        return frame[0] == REQUESTS;
    }

    public void received(byte[] frame) {
        switch (frame[0]) {
            case SET_UP -> setUp.add(body(frame));
            case MESSAGE -> {
                tally.add(NodeCounter.MESSAGES_RECEIVED, 1);
                messages.add(body(frame));
            }
            case CREDIT -> flow.onGrant(new WireReader(body(frame), "credit").getLong());
            case REQUESTS -> route(frame, requests, replies);
            case CALLS -> route(frame, calls, returns);
            case CLOSE -> end(new PeerFailedException.Closed("Lost " + peer + ": it closed the connection"), true);
            default -> throw new GdaException("it does not speak a node's protocol");
        }
    }

    public void lost(String reason) {
        String cure = link.hadWrongSecret()
                ? "Give both nodes the same secret."
                : "Check that a node listens there, and the address given to Node.connect.";
        end(
                link.isTrusted()
                        ? peerFailure("Lost " + peer + ": " + reason)
                        : peerFailure("Cannot connect to " + peer + ": " + reason + ". " + cure),
                false);
        endMessages();
    }

    public void close() {
        if (!ended.isDone()) {
            send(CLOSE, new byte[0]);
        }
        end(new GdaException("The connection to " + peer + " is closed"), true);
    }

    public void end(GdaException cause, boolean orderly) {
        if (ended.complete(new End(cause, orderly))) {
            flow.end(cause);
            link.close();
            calls.end(cause);
            endRequests();
            var _ = setUp.offer(new byte[0]); // wakes the set-up
            if (!orderly) {
                CompletableFuture.delayedExecutor(LAST_MESSAGES_SECONDS, TimeUnit.SECONDS)
                        .execute(this::endMessages);
            }
        }
        if (orderly) {
            endMessages();
        }
    }

    public void throwIfEnded() {
        if (ended.isDone()) {
            throw Failures.here(ended.join().cause());
        }
    }

    /** Fails the requests in flight, after the replies that are in the pipe. It may run more than once. */
    public void endRequests() {
        Runnable last = () -> {
            replies.end();
            requests.end(ended.join().cause());
        };
        PipeReader.End shared = pipe;
        if (shared == null) {
            last.run();
        } else {
            shared.finish(last);
        }
    }

    private CompletableFuture<@Nullable Void> sendWhenWritable(byte[] message) {
        try {
            return trySend(message)
                    ? CompletableFuture.completedFuture(null)
                    : whenWritable().thenCompose(_ -> sendWhenWritable(message));
        } catch (GdaException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    private void sendMessage(byte[] message) {
        tally.add(NodeCounter.MESSAGES_SENT, 1);
        send(MESSAGE, message);
    }

    private void sendRequestFrame(byte[] frame) {
        PipeReader.End shared = pipe;
        if (shared == null) {
            link.send(frame);
        } else {
            shared.send(frame);
        }
    }

    private static void route(byte[] frame, Requests asked, Replies answered) {
        if (RequestFrame.isRequest(frame)) {
            answered.onRequest(frame);
        } else {
            asked.onAnswer(frame);
        }
    }

    private static byte[] body(byte[] frame) {
        return Arrays.copyOfRange(frame, 1, frame.length);
    }

    private void endMessages() {
        messages.end(ended.join().cause());
    }

    private byte[] checked(byte[] message) {
        if (message.length >= Link.MAX_MESSAGE) {
            throw new IllegalArgumentException("A message must be shorter than " + Link.MAX_MESSAGE + " bytes, not "
                    + message.length + ". Move bulk data with puts and gets.");
        }
        throwIfEnded();
        return message;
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
    public record End(GdaException cause, boolean orderly) {}
}
