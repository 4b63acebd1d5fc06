package dev.gda.sim.nic;

import dev.gda.api.Status;
import dev.gda.api.os.Arenas;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.ring.Ring;
import dev.gda.ring.Rings;
import dev.gda.sim.queue.Fault;
import dev.gda.sim.queue.Queues;
import dev.gda.sim.queue.Shape;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A reliable connection: the state that its {@link Requester} and its {@link Responder} share. An error on either side
 * fails both, as on hardware. What is not part of {@link Rings} runs with the engine's lock held.
 */
final class SimQueuePair implements Rings {
    private static final Logger LOG = LoggerFactory.getLogger(SimQueuePair.class);

    final MemoryTable memory;
    final Queues queues;
    final Address address;
    final Mischief mischief;
    private final Engine engine;
    private final Arena arena;
    private final Shape shape;
    private @Nullable Requester requester;
    private @Nullable Responder responder;
    private @Nullable Address peer;
    private volatile @Nullable Fault failure;

    SimQueuePair(
            Engine engine,
            MemoryTable memory,
            Arena arena,
            Shape shape,
            Queues queues,
            Address address,
            Mischief mischief) {
        this.engine = engine;
        this.memory = memory;
        this.arena = arena;
        this.shape = shape;
        this.queues = queues;
        this.address = address;
        this.mischief = mischief;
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
        address.write(out);
    }

    @Override
    public void connect(WireReader in) {
        Address other = Address.read(in);
        engine.run(() -> {
            peer = other;
            requester = new Requester(this, other);
        });
    }

    @Override
    public void halt() {
        engine.run(() -> {
            engine.remove(this);
            hangUp();
        });
    }

    @Override
    public void release() {
        halt();
        Arenas.close(arena);
    }

    @Override
    public String diagnosis() {
        Fault fault = failure;
        return fault == null ? "" : "simulated NIC: " + fault.detail();
    }

    @Override
    public MemorySegment retransmitTable() {
        return queues.retransmitTable();
    }

    @Override
    public long requestsBefore() {
        return shape.start();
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
    public int firmwareVersion() {
        return shape.firmware();
    }

    long token() {
        return address.token();
    }

    @Nullable
    Address peer() {
        return peer;
    }

    Link link(int socket) {
        return new Link(engine.sockets(), socket, arena);
    }

    /** Takes the one call that a queue pair ever gets. */
    boolean answer(int socket, long caller, Pass pass) {
        if (responder != null || (peer != null && peer.token() != caller)) {
            return false;
        }
        responder = new Responder(this, link(socket), caller, pass.now());
        return true;
    }

    void step(Pass pass, Poller poller) {
        try {
            if (responder != null) {
                responder.step(pass, poller);
            }
            if (requester != null) {
                requester.step(pass, poller);
                pass.pollDoorbells();
            }
            if (hasFailed()) {
                queues.flushReceives();
            }
        } catch (RuntimeException e) {
            // Without this, the NIC's thread would end and every queue pair of the NIC would hang.
            if (!hasFailed()) {
                LOG.error("A simulated NIC cannot go on with queue pair {}", shape.number(), e);
            }
            fail(new Fault(Status.GENERAL, e.toString()));
            hangUp();
            pass.pollDoorbells();
        }
    }

    @Override
    public boolean hasFailed() {
        return failure != null;
    }

    /** Call this before writing the error completion, so that whoever sees that finds the diagnosis. */
    void fail(Fault fault) {
        if (failure == null) {
            failure = fault;
            LOG.debug("Queue pair {} fails with {}: {}", shape.number(), fault.status(), fault.detail());
        }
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
