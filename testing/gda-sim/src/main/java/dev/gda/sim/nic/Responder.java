package dev.gda.sim.nic;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.Access;
import dev.gda.api.Status;
import dev.gda.sim.nic.SimSettings.AtomicsMode;
import dev.gda.sim.queue.Fault;
import dev.gda.sim.queue.Sge;
import dev.gda.sim.queue.Wqe.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/**
 * The target half of a queue pair. Requests are checked in the order of their arrival, and answered in that order.
 * Writes and sends take effect on arrival; a read does when its answer is due, which is how it can be overtaken.
 */
@SuppressWarnings("EnumOrdinal") // both ends of a link run the same release
final class Responder {
    private static final Kind[] KINDS = Kind.values();

    private final SimQpContext owner;
    private final PacketSocket link;
    private final long caller;
    private final long acceptedAt;
    private final MemorySegment word = Arena.ofAuto().allocate(Long.BYTES);
    private final Queue<Answer> answers = new ArrayDeque<>();
    private int fetchesWaiting;
    private boolean closed;

    private static final class Answer {
        final Packet request;
        long due;
        boolean waiting;
        long sent;
        long oldValue;

        @Nullable
        Fault refusal;

        Answer(Packet request, long due) {
            this.request = request;
            this.due = due;
        }
    }

    Responder(SimQpContext owner, PacketSocket link, long caller, long acceptedAt) {
        this.owner = owner;
        this.link = link;
        this.caller = caller;
        this.acceptedAt = acceptedAt;
    }

    void step(PollCycle cycle, SocketPoller poller) {
        if (closed || !isConnected(cycle)) {
            return;
        }
        int packets = 0;
        while (sendAnswer(cycle) || takeRequest(cycle)) {
            cycle.worked();
            if (++packets == Packet.PER_CYCLE) {
                cycle.again();
                break;
            }
        }
        // Answers leave in the cycle that did the work, before the target's software can react by closing.
        while (!answers.isEmpty() && !answers.element().waiting && sendAnswer(cycle)) {
            cycle.worked();
        }
        if (link.flush() && answers.isEmpty() && (owner.hasFailed() || link.hasEnded())) {
            hangUp();
        }
        link.watch(poller);
    }

    void hangUp() {
        closed = true;
        link.close();
    }

    /** Hardware drops what comes before the queue pair is connected, and the sender retries for a while. */
    private boolean isConnected(PollCycle cycle) {
        SimAddress peer = owner.peer;
        if (peer == null && cycle.now() - acceptedAt < owner.faults.patienceNanos) {
            cycle.pollDoorbells();
        } else if (peer == null || peer.token() != caller) {
            hangUp();
        }
        return peer != null && !closed;
    }

    /** Returns false if there is no request, or if it must wait. */
    private boolean takeRequest(PollCycle cycle) {
        Packet packet = owner.hasFailed() ? null : link.peek();
        if (packet == null) {
            return false;
        }
        Kind kind = KINDS[packet.type()];
        if (!kind.fetches() && fetchesWaiting > 0 && !packet.has(Packet.OVERTAKES)) {
            return false;
        }
        Answer answer = new Answer(packet, cycle.now() + packet.linger());
        try {
            if (kind == Kind.WRITE) {
                write(packet);
            } else if (kind != Kind.SEND) {
                admitFetch(kind, answer);
            } else if (!deliver(packet)) {
                return false; // receiver not ready: the sender is held back for as long as that lasts
            }
        } catch (Fault fault) {
            refuse(answer, fault);
        }
        link.consume(packet);
        if (packet.has(Packet.LAST) || answer.refusal != null) {
            answers.add(answer);
        }
        return true;
    }

    private void write(Packet packet) throws Fault {
        if (packet.length() > 0) {
            MemoryTable.Range target = target(packet, Access.WRITE);
            if (!owner.faults.losesWrites) {
                target.write(packet.operand(), link.payload(packet));
            }
        }
    }

    private void admitFetch(Kind kind, Answer answer) throws Fault {
        Packet packet = answer.request;
        if (kind.isAtomic() && packet.address() % Long.BYTES != 0) {
            throw new Fault(
                    Status.REMOTE_INVALID_REQUEST,
                    "the atomic's address " + Fault.hex(packet.address()) + " is not a multiple of 8");
        }
        if (kind.isAtomic() && packet.has(Packet.OVERTAKES) && packet.linger() == 0) {
            answer.oldValue = apply(packet);
        } else if (packet.length() > 0) {
            var _ = target(packet, kind.isAtomic() ? Access.ATOMIC : Access.READ);
            answer.waiting = true;
            fetchesWaiting++;
        }
    }

    /** A load and then a store, on purpose: as on a NIC, this is atomic against nothing but this NIC's own requests. */
    private long apply(Packet packet) throws Fault {
        MemoryTable.Range target = target(packet, Access.ATOMIC);
        if (owner.faults.atomics == AtomicsMode.IGNORED) {
            return 0;
        }
        target.read(0, word);
        long old = word.get(JAVA_LONG_UNALIGNED, 0);
        boolean adds = KINDS[packet.type()] == Kind.FETCH_ADD;
        if (adds || old == packet.expected()) {
            word.set(JAVA_LONG_UNALIGNED, 0, adds ? old + packet.operand() : packet.operand());
            target.write(0, word);
        }
        return old;
    }

    /** Returns false if no receive is posted. */
    private boolean deliver(Packet packet) throws Fault {
        try {
            Sge buffer = owner.queues.peekReceive();
            if (buffer == null) {
                return false;
            }
            if (packet.length() > buffer.length()) {
                throw new Fault(
                        Status.LOCAL_LENGTH,
                        "a message of " + packet.length() + " bytes does not fit in a receive of " + buffer.length());
            }
            if (packet.length() > 0) {
                owner.memory.local(buffer, true).write(packet.operand(), link.payload(packet));
            }
            if (packet.has(Packet.LAST)) {
                owner.queues.finishReceive(packet.length(), packet.key(), null);
            }
            return true;
        } catch (Fault fault) {
            owner.fail(fault);
            owner.queues.finishReceive(0, 0, fault.status());
            throw new Fault(
                    fault.status() == Status.LOCAL_LENGTH ? Status.REMOTE_INVALID_REQUEST : Status.REMOTE_OPERATION,
                    "at the receiver, " + fault.detail());
        }
    }

    /** Sends one packet of the oldest answer. Returns false if there is none, or if it must wait. */
    private boolean sendAnswer(PollCycle cycle) {
        Answer answer = answers.peek();
        if (answer == null || (answer.waiting && !cycle.reached(answer.due))) {
            return false;
        }
        try {
            return answer.refusal == null ? sendResult(answer) : sendRefusal(answer.refusal);
        } catch (Fault fault) {
            refuse(answer, fault);
            return true;
        }
    }

    private boolean sendResult(Answer answer) throws Fault {
        Packet request = answer.request;
        Kind kind = KINDS[request.type()];
        long length = kind.fetches() ? request.length() : 0;
        int bytes = (int) Math.min(length - answer.sent, Packet.MOST_PAYLOAD);
        MemorySegment payload = link.reserve(bytes);
        if (payload == null) {
            return false;
        }
        if (kind.isAtomic()) {
            payload.set(JAVA_LONG_UNALIGNED, 0, answer.waiting ? apply(request) : answer.oldValue);
        } else if (bytes > 0) {
            target(request, Access.READ).read(answer.sent, payload);
        }
        link.commit(Packet.answer(answer.sent, bytes, answer.sent + bytes == length));
        answer.sent += bytes;
        if (answer.sent == length) {
            answers.remove();
            fetchesWaiting -= answer.waiting ? 1 : 0;
        }
        return true;
    }

    private boolean sendRefusal(Fault refusal) {
        byte[] words = refusal.detail().getBytes(StandardCharsets.UTF_8);
        int bytes = Math.min(words.length, Packet.MOST_PAYLOAD);
        MemorySegment payload = link.reserve(bytes);
        if (payload == null) {
            return false;
        }
        MemorySegment.copy(MemorySegment.ofArray(words), 0, payload, 0, bytes);
        link.commit(Packet.refusal(refusal.status().ordinal(), bytes));
        answers.clear();
        return true;
    }

    private void refuse(Answer answer, Fault fault) {
        answer.refusal = fault;
        owner.fail(new Fault(fault.status(), "it refused a request of the peer, because " + fault.detail()));
    }

    private MemoryTable.Range target(Packet packet, Access right) throws Fault {
        return owner.memory.remote(new Sge(packet.address(), packet.key(), packet.length()), right);
    }
}
