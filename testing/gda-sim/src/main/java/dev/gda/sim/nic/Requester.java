package dev.gda.sim.nic;

import dev.gda.api.GdaException;
import dev.gda.api.Status;
import dev.gda.api.os.Libc;
import dev.gda.api.os.UnixSocket;
import dev.gda.sim.queue.Fault;
import dev.gda.sim.queue.Request;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/** The sending half of a queue pair: fetches requests, sends them, takes their answers, and completes them in order. */
@SuppressWarnings("EnumOrdinal") // both ends of a link run the same release
final class Requester {
    /** Bounds a round, so that other queue pairs and the lock get their turn. */
    static final int PACKETS_PER_ROUND = 128;

    private static final Status[] STATUSES = Status.values();

    private final SimQueuePair owner;
    private final Address peer;
    private final Queue<Transfer> unreported = new ArrayDeque<>();
    private final Queue<Transfer> unsent = new ArrayDeque<>();
    private final Queue<Transfer> unanswered = new ArrayDeque<>();
    private @Nullable Link link;
    private int fetchesInFlight;
    private boolean stopped;
    private boolean reportedError;

    Requester(SimQueuePair owner, Address peer) {
        this.owner = owner;
        this.peer = peer;
    }

    void step(Pass pass, Poller poller) {
        for (Request request = owner.queues.fetch(); request != null; request = owner.queues.fetch()) {
            Transfer transfer =
                    owner.mischief.plan(request, pass.now(), peer.port().equals(owner.address.port()));
            unreported.add(transfer);
            unsent.add(transfer);
            pass.worked();
        }
        if (link != null && !owner.hasFailed()) {
            takeAnswers(link, pass);
        }
        if (!stopped && !owner.hasFailed()) {
            send(pass);
        }
        report(pass);
        if (owner.hasFailed()) {
            hangUp();
        } else if (link != null) {
            link.flush();
            link.watch(poller);
        }
    }

    void hangUp() {
        unsent.clear();
        unanswered.clear();
        if (link != null) {
            link.close();
        }
    }

    private void send(Pass pass) {
        for (int packets = 0; packets < PACKETS_PER_ROUND; packets++) {
            Transfer transfer = unsent.peek();
            if (transfer == null
                    || (transfer.request.fenced && !transfer.started && fetchesInFlight > 0)
                    || !pass.reached(transfer.due)) {
                return;
            }
            try {
                if (transfer.doom != null) {
                    throw transfer.doom;
                }
                Link open = call(pass);
                if (open == null || !sendPacket(open, transfer, pass)) {
                    return;
                }
            } catch (Fault fault) {
                stop(transfer, fault, pass);
                return;
            }
        }
        pass.again();
    }

    /** Returns the link to the peer, or null while its NIC is too busy to take the call. */
    private @Nullable Link call(Pass pass) throws Fault {
        if (link != null) {
            if (link.hasEnded()) {
                throw peerGone();
            }
            return link;
        }
        if (owner.mischief.isolated && peer.rail() != owner.address.rail()) {
            throw new Fault(
                    Status.RETRIES_EXCEEDED,
                    "the rails are isolated, so NIC " + owner.address.rail() + " does not reach NIC " + peer.rail());
        }
        int socket;
        try {
            socket = UnixSocket.connect(peer.port());
        } catch (GdaException e) {
            throw new Fault(Status.GENERAL, String.valueOf(e.getMessage()));
        }
        if (socket == -Libc.EAGAIN) {
            pass.pollDoorbells();
            return null;
        }
        if (socket < 0) {
            throw new Fault(
                    Status.RETRIES_EXCEEDED,
                    "the peer's NIC is closed, or on another machine: " + Libc.describe(socket));
        }
        link = owner.link(socket);
        link.commit(Packet.greeting(peer.token(), owner.token()));
        return link;
    }

    /** Returns false if the link has no room. */
    private boolean sendPacket(Link open, Transfer transfer, Pass pass) throws Fault {
        Request request = transfer.request;
        boolean fetches = request.kind.fetches();
        long tail = request.length - transfer.cut;
        long offset = transfer.sent < tail ? transfer.cut + transfer.sent : transfer.sent - tail;
        long run = (transfer.sent < tail ? tail : request.length) - transfer.sent;
        int bytes = fetches ? 0 : (int) Math.min(run, Packet.MOST_PAYLOAD);
        MemorySegment payload = open.reserve(bytes);
        if (payload == null) {
            return false;
        }
        if (request.inline != null) {
            MemorySegment.copy(request.inline, (int) offset, payload, ValueLayout.JAVA_BYTE, 0, bytes);
        } else if (request.length > 0) {
            // For a read or an atomic this only checks, so that a bad result buffer leaves the target as it is.
            owner.memory.local(request.local, fetches).read(offset, payload);
        }
        transfer.sent += bytes;
        boolean last = fetches || transfer.sent == request.length;
        open.commit(new Packet(
                request.kind.ordinal(),
                (last ? Packet.LAST : 0) | (owner.mischief.reorders ? Packet.OVERTAKES : 0),
                bytes,
                request.kind == Request.Kind.SEND ? request.immediate : request.remoteKey,
                transfer.linger,
                request.remoteAddress,
                request.length,
                request.kind.isAtomic() ? request.operand : offset,
                request.expected));
        if (!transfer.started) {
            transfer.started = true;
            unanswered.add(transfer);
            fetchesInFlight += fetches ? 1 : 0;
        }
        if (last) {
            unsent.remove();
        } else if (transfer.sent == tail) {
            transfer.due = pass.now() + transfer.pauseAtCut;
        }
        pass.worked();
        return true;
    }

    private void takeAnswers(Link open, Pass pass) {
        for (int packets = 0; packets < PACKETS_PER_ROUND; packets++) {
            Packet packet = open.peek();
            Transfer transfer = unanswered.peek();
            if (transfer == null || (packet == null && !open.hasEnded())) {
                return;
            }
            try {
                if (packet == null) {
                    throw peerGone();
                }
                takeAnswer(transfer, packet, open.payload(packet), pass);
                open.consume(packet);
                pass.worked();
            } catch (Fault fault) {
                stop(transfer, fault, pass);
                unanswered.clear();
                return;
            }
        }
        pass.again();
    }

    private void takeAnswer(Transfer transfer, Packet packet, MemorySegment payload, Pass pass) throws Fault {
        if (packet.type() == Packet.REFUSAL) {
            String detail = new String(payload.toArray(ValueLayout.JAVA_BYTE), StandardCharsets.UTF_8);
            throw new Fault(STATUSES[packet.key()], detail);
        }
        if (packet.payload() > 0) {
            owner.memory.local(transfer.request.local, true).write(packet.operand(), payload);
        }
        if (packet.has(Packet.LAST)) {
            unanswered.remove();
            fetchesInFlight -= transfer.request.kind.fetches() ? 1 : 0;
            transfer.finish(pass.now(), null);
        }
    }

    /** Nothing after a failed request is sent; those before it still complete. */
    private void stop(Transfer transfer, Fault fault, Pass pass) {
        stopped = true;
        transfer.finish(pass.now(), fault);
    }

    private void report(Pass pass) {
        for (Transfer transfer = unreported.peek(); transfer != null; transfer = unreported.peek()) {
            if (reportedError || (!transfer.done && owner.hasFailed())) {
                reportError(transfer, Status.FLUSHED);
            } else if (transfer.done && pass.reached(transfer.due)) {
                complete(transfer);
            } else {
                return;
            }
            unreported.remove();
            pass.worked();
        }
    }

    private void complete(Transfer transfer) {
        try {
            if (transfer.fault != null) {
                throw transfer.fault;
            }
            owner.queues.succeed(transfer.request);
        } catch (Fault fault) {
            owner.fail(fault);
            reportError(transfer, fault.status());
        }
    }

    private void reportError(Transfer transfer, Status status) {
        owner.queues.fail(transfer.request, status, !reportedError);
        reportedError = true;
    }

    private static Fault peerGone() {
        return new Fault(
                Status.RETRIES_EXCEEDED,
                "the peer's process has ended, or its queue pair is closed, has failed or is not connected to this one");
    }
}
