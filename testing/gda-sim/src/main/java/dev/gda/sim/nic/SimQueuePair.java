package dev.gda.sim.nic;

import dev.gda.api.Status;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.ring.Ring;
import dev.gda.ring.Rings;
import dev.gda.sim.queue.Fault;
import dev.gda.sim.queue.Queues;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A reliable connection, made of a {@link Requester} and a {@link Responder}. */
final class SimQueuePair implements Rings, NicThread.Task, Requester.Dialler {
    private static final Logger LOG = LoggerFactory.getLogger(SimQueuePair.class);

    private final NicThread nic;
    private final Arena arena;
    private final ResourceStack ringMemory;
    private final SimQpContext context;
    private final Queues queues;
    private @Nullable Requester requester;
    private @Nullable Responder responder;

    SimQueuePair(NicThread nic, Arena arena, ResourceStack ringMemory, SimQpContext context) {
        this.nic = nic;
        this.arena = arena;
        this.ringMemory = ringMemory;
        this.context = context;
        this.queues = context.queues;
    }

    @Override
    public Ring send() {
        return queues.send();
    }

    @Override
    public Ring sendCompletions() {
        return queues.sendCompletions();
    }

    @Override
    public Ring receive() {
        return queues.receive();
    }

    @Override
    public Ring receiveCompletions() {
        return queues.receiveCompletions();
    }

    @Override
    public void describe(WireWriter out) {
        context.address.write(out);
    }

    @Override
    public void connect(WireReader in) {
        SimAddress other = SimAddress.read(in);
        nic.run(() -> {
            context.peer = other;
            requester = new Requester(context, other, this);
        });
    }

    @Override
    public void halt() {
        nic.run(() -> {
            nic.remove(this);
            if (responder != null) {
                responder.sendLastAnswers();
            }
            hangUp();
            context.memory.flushHeld(); // nothing may be left to step them
        });
    }

    @Override
    public void release() {
        halt();
        ringMemory.close();
    }

    @Override
    public String diagnosis() {
        Fault fault = context.failure();
        return fault == null ? "" : "simulated NIC: " + fault.detail();
    }

    @Override
    public MemorySegment table() {
        return queues.table();
    }

    @Override
    public Map<String, Long> properties() {
        return queues.properties();
    }

    @Override
    public int pathMtu() {
        return queues.pathMtu();
    }

    @Override
    public int firstPsn() {
        return queues.firstPsn();
    }

    @Override
    public long token() {
        return context.address.token();
    }

    @Override
    public boolean accept(int socket, long caller, PollCycle cycle) {
        boolean accepts = accepts(caller);
        if (accepts) {
            responder = new Responder(context, wrap(socket), caller, null, cycle.now());
        }
        return accepts;
    }

    @Override
    public PacketLink wrap(int socket) {
        return new SocketLink(nic.sockets(), socket, arena);
    }

    @Override
    public @Nullable PacketLink dialNeighbour(SimAddress peer, PollCycle cycle) {
        if (!nic.isNeighbour(peer)) {
            return null;
        }
        LocalLink link = new LocalLink(arena);
        if (nic.find(peer.token()) instanceof SimQueuePair other && other.accepts(token())) {
            LocalLink otherEnd = new LocalLink(other.arena);
            other.responder = new Responder(other.context, otherEnd, token(), context.memory, cycle.now());
            otherEnd.answer(link, other.responder::hangUp);
        }
        return link;
    }

    @Override
    public void step(PollCycle cycle, SocketPoller poller) {
        try {
            if (responder != null) {
                responder.step(cycle, poller);
            }
            if (requester != null) {
                requester.step(cycle, poller);
                cycle.pollDoorbells();
            }
            context.memory.step(cycle);
            if (hasFailed()) {
                queues.flushReceives();
            }
        } catch (RuntimeException e) {
            // Without this, the NIC's thread would end and every queue pair of the NIC would hang.
            if (!hasFailed()) {
                LOG.error(
                        "A simulated NIC cannot go on with queue pair {}",
                        queues.send().id(),
                        e);
            }
            context.fail(new Fault(Status.GENERAL, e.toString()));
            hangUp();
            cycle.pollDoorbells();
        }
    }

    @Override
    public boolean hasFailed() {
        return context.hasFailed();
    }

    private boolean accepts(long caller) {
        return responder == null && (context.peer == null || context.peer.token() == caller);
    }

    private void hangUp() {
        if (requester != null) {
            requester.hangUp();
        }
        if (responder != null) {
            responder.hangUp();
        }
    }
}
