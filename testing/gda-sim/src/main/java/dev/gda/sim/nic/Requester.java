package dev.gda.sim.nic;

import dev.gda.api.GdaException;
import dev.gda.api.Status;
import dev.gda.api.concurrent.RunningClock;
import dev.gda.api.os.Libc;
import dev.gda.api.os.UnixSocket;
import dev.gda.sim.queue.Fault;
import dev.gda.sim.queue.Sge;
import dev.gda.sim.queue.Wqe;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/** The sending half of a queue pair: fetches requests, sends them, takes their answers, and completes them in order. */
@SuppressWarnings("EnumOrdinal") // both ends of a link run the same release
final class Requester {
    /** Makes the link, when the first request is sent. */
    interface Dialler {
        PacketLink wrap(int socket);

        /** Returns null if the peer must be reached by its socket. */
        @Nullable
        PacketLink dialNeighbour(SimAddress peer, PollCycle cycle);
    }

    private static final Status[] STATUSES = Status.values();

    private final SimQpContext owner;
    private final Dialler dialler;
    private final Pacer pacer;
    private final TrafficMeter traffic;
    private final SimAddress peer;
    private final Queue<InFlightWqe> unreported = new ArrayDeque<>();
    private final Queue<InFlightWqe> unsent = new ArrayDeque<>();
    private final Queue<InFlightWqe> unanswered = new ArrayDeque<>();
    private @Nullable PacketLink link;
    private int fetchesInFlight;

    /** When the latest read or atomic was answered, before which a fenced request is not ready. */
    private long fetchedAt = RunningClock.nanos();

    /** Since when the latest packet could have left. The next cannot have left earlier. */
    private long readyAt = fetchedAt;

    private boolean stopped;
    private boolean reportedError;

    Requester(SimQpContext owner, SimAddress peer, Dialler dialler) {
        this.dialler = dialler;
        this.pacer = new Pacer(owner.settings, owner.address, peer);
        this.traffic = TrafficMeter.of(owner.settings.get(SimSettings.LABEL), owner.address, peer);
        this.owner = owner;
        this.peer = peer;
    }

    void step(PollCycle cycle, SocketPoller poller) {
        for (Wqe request = owner.queues.fetch(); request != null; request = owner.queues.fetch()) {
            InFlightWqe transfer = owner.faults.plan(request, cycle.refresh(), owner.address, peer);
            unreported.add(transfer);
            unsent.add(transfer);
            cycle.worked();
        }
        if (link != null && !owner.hasFailed()) {
            takeAnswers(link, cycle);
        }
        if (!stopped && !owner.hasFailed()) {
            send(cycle);
        }
        report(cycle);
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

    private void send(PollCycle cycle) {
        for (int packets = 0; packets < Packet.PER_CYCLE; packets++) {
            InFlightWqe transfer = unsent.peek();
            if (transfer == null
                    || (transfer.request.fenced && !transfer.started && fetchesInFlight > 0)
                    || !cycle.reached(transfer.due)) {
                return;
            }
            try {
                if (transfer.plannedFault != null) {
                    throw transfer.plannedFault;
                }
                PacketLink open = connect(cycle);
                if (open == null || !sendPacket(open, transfer, cycle)) {
                    return;
                }
            } catch (Fault fault) {
                stop(transfer, fault, cycle);
                return;
            }
        }
        cycle.again();
    }

    /** Returns the link to the peer, or null while its NIC is too busy to accept. */
    private @Nullable PacketLink connect(PollCycle cycle) throws Fault {
        if (link != null) {
            if (link.hasEnded()) {
                throw peerGone();
            }
            return link;
        }
        link = dialler.dialNeighbour(peer, cycle);
        if (link != null) {
            return link;
        }
        int socket;
        try {
            socket = UnixSocket.connect(peer.port());
        } catch (GdaException e) {
            throw new Fault(Status.GENERAL, String.valueOf(e.getMessage()));
        }
        if (socket == -Libc.EAGAIN) {
            cycle.pollDoorbells();
            return null;
        }
        if (socket < 0) {
            throw new Fault(
                    Status.RETRIES_EXCEEDED,
                    "the peer's NIC is closed, or on another machine: " + Libc.describe(socket));
        }
        link = dialler.wrap(socket);
        link.commit(Packet.hello(peer.token(), owner.address.token()));
        return link;
    }

    /** Returns false if the packet has not arrived yet by the link's time, or the link has no room. */
    private boolean sendPacket(PacketLink open, InFlightWqe transfer, PollCycle cycle) throws Fault {
        Wqe request = transfer.request;
        boolean fetches = request.kind.fetches();
        long tail = request.length - transfer.cut;
        long offset = transfer.sent < tail ? transfer.cut + transfer.sent : transfer.sent - tail;
        long run = (transfer.sent < tail ? tail : request.length) - transfer.sent;
        boolean direct = open instanceof LocalLink
                && request.inline == null
                && (request.kind == Wqe.Kind.WRITE || (request.kind == Wqe.Kind.READ && request.length > Long.BYTES));
        int bytes = fetches ? 0 : (int) Math.min(run, direct ? Packet.MOST_DIRECT : Packet.MOST_PAYLOAD);
        MemorySegment payload = hasArrived(transfer, bytes, cycle) ? open.reserve(direct ? 0 : bytes) : null;
        if (payload == null) {
            return false;
        }
        if (request.inline != null) {
            MemorySegment.copy(request.inline, (int) offset, payload, ValueLayout.JAVA_BYTE, 0, bytes);
        } else if (request.length > 0) {
            // Without a payload this only checks, so that a bad result buffer leaves the target as it is.
            owner.memory.local(request.local, fetches).read(offset, payload);
        }
        transfer.booked = false;
        transfer.sent += bytes;
        boolean last = fetches || transfer.sent == request.length;
        open.commit(new Packet(
                request.kind.ordinal(),
                (last ? Packet.LAST : 0) | (owner.faults.reorders ? Packet.OVERTAKES : 0),
                (int) payload.byteSize(),
                request.kind == Wqe.Kind.SEND ? request.immediate : request.rkey,
                transfer.linger,
                request.remoteAddress,
                request.length,
                request.kind.isAtomic() ? request.operand : offset,
                request.expected,
                !direct
                        ? Sge.NONE
                        : fetches
                                ? request.local
                                : new Sge(request.local.address() + offset, request.local.key(), bytes)));
        if (!transfer.started) {
            transfer.started = true;
            unanswered.add(transfer);
            fetchesInFlight += fetches ? 1 : 0;
        }
        if (last) {
            unsent.remove();
            traffic.count(request.length);
        } else if (transfer.sent == tail) {
            transfer.due = cycle.now() + transfer.pauseAtCut;
        }
        cycle.worked();
        return true;
    }

    /** A packet is handed over when its last byte would arrive, so the target needs no clock of its own. */
    private boolean hasArrived(InFlightWqe transfer, int bytes, PollCycle cycle) {
        if (!transfer.booked) {
            transfer.booked = true;
            if (transfer.request.fenced && fetchedAt - readyAt > 0) {
                readyAt = fetchedAt;
            }
            readyAt = transfer.due - readyAt > 0 ? transfer.due : readyAt;
            transfer.arrival = pacer.arrival(readyAt, bytes);
        }
        return cycle.reached(transfer.arrival);
    }

    private void takeAnswers(PacketLink open, PollCycle cycle) {
        for (int packets = 0; packets < Packet.PER_CYCLE; packets++) {
            Packet packet = open.peek();
            InFlightWqe transfer = unanswered.peek();
            if (transfer == null || (packet == null && !open.hasEnded())) {
                return;
            }
            try {
                if (packet == null) {
                    throw peerGone();
                }
                takeAnswer(transfer, packet, open.payload(packet), cycle);
                open.consume(packet);
                cycle.worked();
            } catch (Fault fault) {
                stop(transfer, fault, cycle);
                unanswered.clear();
                return;
            }
        }
        cycle.again();
    }

    private void takeAnswer(InFlightWqe transfer, Packet packet, MemorySegment payload, PollCycle cycle) throws Fault {
        if (packet.type() == Packet.REFUSAL) {
            String detail = new String(payload.toArray(ValueLayout.JAVA_BYTE), StandardCharsets.UTF_8);
            throw new Fault(STATUSES[packet.key()], detail);
        }
        if (packet.payload() > 0) {
            owner.memory.local(transfer.request.local, true).write(packet.operand(), payload);
        }
        if (packet.has(Packet.LAST)) {
            unanswered.remove();
            if (transfer.request.kind.fetches()) {
                fetchesInFlight--;
                fetchedAt = cycle.refresh();
            }
            transfer.finish(cycle.now(), null);
        }
    }

    /** Nothing after a failed request is sent; those before it still complete. */
    private void stop(InFlightWqe transfer, Fault fault, PollCycle cycle) {
        stopped = true;
        transfer.finish(cycle.now(), fault);
    }

    private void report(PollCycle cycle) {
        for (InFlightWqe transfer = unreported.peek(); transfer != null; transfer = unreported.peek()) {
            if (reportedError || (!transfer.done && owner.hasFailed())) {
                reportError(transfer, Status.FLUSHED);
            } else if (transfer.done && cycle.reached(transfer.due)) {
                complete(transfer);
            } else {
                return;
            }
            unreported.remove();
            cycle.worked();
        }
    }

    private void complete(InFlightWqe transfer) {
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

    private void reportError(InFlightWqe transfer, Status status) {
        owner.queues.fail(transfer.request, status, !reportedError);
        reportedError = true;
    }

    private static Fault peerGone() {
        return new Fault(
                Status.RETRIES_EXCEEDED,
                "the peer's process has ended, or its queue pair is closed, has failed or is not connected to this one");
    }
}
