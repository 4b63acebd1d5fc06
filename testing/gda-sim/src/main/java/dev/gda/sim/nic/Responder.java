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
import java.util.Objects;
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
    private final PacketLink link;
    private final long caller;

    /** The requester's memory, if packets can name it. */
    private final @Nullable MemoryTable callersMemory;

    private final long acceptedAt;
    private final DmaQueue dma;
    private final LateWrites late;
    private final boolean timed;
    private final MemorySegment word = Arena.ofAuto().allocate(Long.BYTES);
    private final Queue<Answer> answers = new ArrayDeque<>();
    private @Nullable Pacer pacer;
    private boolean midRequest;
    private int fetchesWaiting;
    private boolean closed;

    private static final class Answer {
        final Packet request;

        /** Since when its bytes could have left. */
        long ready;

        /** When its next packet arrives, once that is {@link #booked}. */
        long arrival;

        boolean booked;

        /** The accesses that must have happened before it is sent. */
        long mark;

        /** Whether it is a read or an atomic that is still to take effect. */
        boolean waiting;

        long sent;

        /** Holds the word of a read or an atomic that is not waiting. */
        final long[] value = new long[1];

        @Nullable
        Fault refusal;

        Answer(Packet request, long ready) {
            this.request = request;
            this.ready = ready;
        }
    }

    Responder(SimQpContext owner, PacketLink link, long caller, @Nullable MemoryTable callersMemory, long acceptedAt) {
        this.callersMemory = callersMemory;
        this.timed = SimSettings.areTimed(owner.settings);
        this.dma = new DmaQueue(timed);
        this.late = new LateWrites(owner.memory);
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

    /** Once this returns, no memory of either end is touched. */
    void hangUp() {
        closed = true;
        var _ = dma.drain();
        link.close();
    }

    /** For a halt: the target's software may have seen the effect of requests whose answers are still on their way. */
    void sendLastAnswers() {
        boolean room = !closed && dma.drain();
        while (room && !answers.isEmpty() && !answers.element().waiting) {
            room = sendOrRefuse(answers.element());
        }
        link.flush();
    }

    /** Hardware drops what comes before the queue pair is connected, and the sender retries for a while. */
    private boolean isConnected(PollCycle cycle) {
        SimAddress peer = owner.peer;
        if (peer == null && cycle.now() - acceptedAt < owner.faults.patienceNanos) {
            cycle.pollDoorbells();
        } else if (peer == null || peer.token() != caller) {
            hangUp();
        }
        if (peer != null && pacer == null) {
            pacer = new Pacer(owner.settings, owner.address, peer);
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
        Answer answer = new Answer(packet, cycle.refresh() + packet.linger());
        if (!midRequest) {
            dma.fence();
        }
        try {
            if (kind != Kind.WRITE) {
                late.land();
            }
            // A send that finds the receiver not ready holds the sender back for as long as that lasts.
            if (!(kind == Kind.WRITE
                    ? write(packet)
                    : kind == Kind.SEND ? dma.isIdle() && deliver(packet) : admitFetch(kind, answer))) {
                return false;
            }
        } catch (Fault fault) {
            refuse(answer, fault);
        }
        link.consume(packet);
        answer.ready += late.isEmpty() ? 0 : LateWrites.WAIT_NANOS;
        midRequest = !packet.has(Packet.LAST);
        answer.mark = dma.mark();
        if (packet.has(Packet.LAST) || answer.refusal != null) {
            answers.add(answer);
        }
        return true;
    }

    /** Returns false if it must wait for the GPU. */
    private boolean write(Packet packet) throws Fault {
        if (packet.length() == 0) {
            return true;
        }
        MemoryTable.Range target = target(packet, Access.WRITE);
        return owner.faults.losesWrites
                || (!timed && late.keep(packet, target, link.payload(packet)))
                || (packet.isDirect()
                        ? dma.tryCopy(
                                target,
                                packet.operand(),
                                callers(packet),
                                0,
                                packet.direct().length())
                        : dma.tryWrite(target, packet.operand(), link.payload(packet)));
    }

    /** Returns false if it must wait for the GPU. */
    private boolean admitFetch(Kind kind, Answer answer) throws Fault {
        Packet packet = answer.request;
        if (kind.isAtomic() && packet.address() % Long.BYTES != 0) {
            throw new Fault(
                    Status.REMOTE_INVALID_REQUEST,
                    "the atomic's address " + Fault.hex(packet.address()) + " is not a multiple of 8");
        }
        if (packet.length() == 0) {
            return true;
        }
        MemoryTable.Range target = target(packet, kind.isAtomic() ? Access.ATOMIC : Access.READ);
        boolean startsNow = packet.length() == Long.BYTES
                && packet.address() % Long.BYTES == 0
                && packet.linger() == 0
                && fetchesWaiting == 0
                && owner.faults.atomics != AtomicsMode.IGNORED;
        if (startsNow && dma.startsFetch(kind, target, packet, MemorySegment.ofArray(answer.value))) {
            return true;
        } else if (!kind.isAtomic() || !packet.has(Packet.OVERTAKES) || packet.linger() != 0) {
            answer.waiting = true;
            fetchesWaiting++;
        } else if (dma.isIdle()) {
            answer.value[0] = apply(packet);
        } else {
            return false;
        }
        return true;
    }

    /** A load and then a store, on purpose: as on a NIC, this is atomic against nothing but this NIC's own requests. */
    private long apply(Packet packet) throws Fault {
        MemoryTable.Range target = target(packet, Access.ATOMIC);
        if (owner.faults.atomics == AtomicsMode.IGNORED) {
            return 0;
        }
        target.readToUpdate(word);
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
        if (answer == null || !cycle.reached(answer.ready)) {
            return false;
        }
        // However slow this thread is, a write that has arrived gets its chance to overtake.
        if (!late.isEmpty() && fetchesWaiting == 0 && !owner.hasFailed() && link.peek() != null) {
            return false;
        }
        if (!answer.booked) {
            answer.booked = true;
            answer.arrival = Objects.requireNonNull(pacer).arrival(answer.ready, nextBytes(answer));
        }
        // The pieces of a direct read do not wait for each other, only its last packet does.
        boolean copying = answer.request.isDirect() && nextBytes(answer) > 0;
        return cycle.reached(answer.arrival) && (copying || dma.hasReached(answer.mark)) && sendOrRefuse(answer);
    }

    private static int nextBytes(Answer answer) {
        Packet request = answer.request;
        long length = KINDS[request.type()].fetches() && answer.refusal == null ? request.length() : 0;
        return Math.clamp(length - answer.sent, 0, request.isDirect() ? Packet.MOST_DIRECT : Packet.MOST_PAYLOAD);
    }

    private boolean sendOrRefuse(Answer answer) {
        try {
            late.land();
            return answer.refusal == null ? sendResult(answer) : sendRefusal(answer.refusal);
        } catch (Fault fault) {
            refuse(answer, fault);
            return true;
        }
    }

    private boolean sendResult(Answer answer) throws Fault {
        Packet request = answer.request;
        Kind kind = KINDS[request.type()];
        int bytes = nextBytes(answer);
        if (request.isDirect() && bytes > 0) {
            return copyResult(answer, bytes);
        }
        MemorySegment payload = link.reserve(bytes);
        if (payload == null) {
            return false;
        }
        if (bytes > 0 && (kind.isAtomic() || !answer.waiting)) {
            payload.set(JAVA_LONG_UNALIGNED, 0, answer.waiting ? apply(request) : answer.value[0]);
        } else if (bytes > 0) {
            target(request, Access.READ).read(answer.sent, payload);
        }
        answer.sent += bytes;
        answer.booked = false;
        boolean last = nextBytes(answer) == 0;
        link.commit(Packet.answer(answer.sent - bytes, bytes, last));
        if (last) {
            answers.remove();
            fetchesWaiting -= answer.waiting ? 1 : 0;
        }
        return true;
    }

    /** Copies the next piece of a read straight into the requester's memory. */
    private boolean copyResult(Answer answer, int bytes) throws Fault {
        Packet request = answer.request;
        if (!dma.tryCopy(callers(request), answer.sent, target(request, Access.READ), answer.sent, bytes)) {
            return false;
        }
        answer.mark = dma.mark();
        answer.sent += bytes;
        answer.booked = false;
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

    private MemoryTable.Range callers(Packet packet) throws Fault {
        return Objects.requireNonNull(callersMemory).local(packet.direct(), KINDS[packet.type()].fetches());
    }

    private MemoryTable.Range target(Packet packet, Access right) throws Fault {
        return owner.memory.remote(new Sge(packet.address(), packet.key(), packet.length()), right);
    }
}
