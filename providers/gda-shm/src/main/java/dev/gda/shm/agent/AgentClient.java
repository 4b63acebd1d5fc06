package dev.gda.shm.agent;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Status;
import dev.gda.api.os.Ticket;
import dev.gda.shm.region.LocalRegion;
import dev.gda.shm.region.PeerRegion;
import dev.gda.shm.region.RequestError;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;

/** The initiator's connection to a target's agent. One thread at a time, but any may {@link #cut}. */
public final class AgentClient {
    private final MemorySegment header = Arena.ofAuto().allocate(AgentProtocol.REQUEST_BYTES, Long.BYTES);
    private final AgentSocket socket;

    /** Connects. {@code liveness} bounds each wait for the agent. */
    public AgentClient(Ticket agent, Duration liveness) {
        socket = new AgentSocket(agent.connect("the peer's own memory", liveness), liveness);
    }

    public void put(LocalRegion from, long localAddress, PeerRegion to, long address, long bytes) {
        request(Opcode.PUT, to, address, bytes, 0, 0);
        move(true, from, localAddress, bytes);
        awaitAnswer(to);
    }

    public void get(LocalRegion to, long localAddress, PeerRegion from, long address, long bytes) {
        request(Opcode.GET, from, address, bytes, 0, 0);
        awaitAnswer(from);
        move(false, to, localAddress, bytes);
        awaitAnswer(from);
    }

    /** Returns the old value. */
    public long atomic(Opcode opcode, PeerRegion to, long address, long expected, long value) {
        request(opcode, to, address, Long.BYTES, expected, value);
        return awaitAnswer(to);
    }

    /** Ends the call under way. Once this returns, no data is moved to or from a region. */
    public void cut() {
        socket.cut();
    }

    public void close() {
        socket.close();
    }

    private void request(Opcode opcode, PeerRegion region, long address, long bytes, long expected, long value) {
        header.set(JAVA_LONG, AgentProtocol.OPCODE, Opcode.BY_CODE.indexOf(opcode));
        header.set(JAVA_LONG, AgentProtocol.KEY, region.ownerKey);
        header.set(JAVA_LONG, AgentProtocol.SECRET_HIGH, region.secretHigh);
        header.set(JAVA_LONG, AgentProtocol.SECRET_LOW, region.secretLow);
        header.set(JAVA_LONG, AgentProtocol.ADDRESS, address);
        header.set(JAVA_LONG, AgentProtocol.BYTES, bytes);
        header.set(JAVA_LONG, AgentProtocol.EXPECTED, expected);
        header.set(JAVA_LONG, AgentProtocol.VALUE, value);
        socket.write(header, AgentProtocol.REQUEST_BYTES);
    }

    private void move(boolean out, LocalRegion local, long address, long bytes) {
        if (socket.move(out, local.memory, address, bytes) < bytes || !local.memory.isPresent(address, bytes)) {
            throw RequestError.localMemoryGone();
        }
    }

    private long awaitAnswer(PeerRegion region) {
        socket.read(header, AgentProtocol.ANSWER_BYTES);
        if (header.get(JAVA_LONG, AgentProtocol.VERDICT) != AgentProtocol.DONE) {
            throw region.isDeregistered()
                    ? RequestError.deregistered(region.key())
                    : new RequestError(
                            Status.REMOTE_ACCESS,
                            "the owner denies access with rkey " + region.key()
                                    + "; it has freed the memory, or that is a mapped file which has been cut short");
        }
        return header.get(JAVA_LONG, AgentProtocol.RESULT);
    }
}
