package dev.gda.shm.agent;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.RegionTable;
import dev.gda.api.os.Threads;
import dev.gda.shm.region.LocalRegion;
import dev.gda.shm.region.RequestError;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Does what the target's NIC would for memory that peers cannot map, with a thread for each queue pair that asks. It
 * trusts nothing in a request.
 */
public final class TargetAgent implements AutoCloseable {
    private static final int SCRATCH_BYTES = 4096;

    private final RegionTable<LocalRegion> locals;
    private final Map<AgentSocket, Thread> sessions = new HashMap<>();

    public TargetAgent(RegionTable<LocalRegion> locals) {
        this.locals = locals;
    }

    /** Takes the socket over. */
    public synchronized void serve(int descriptor) {
        AgentSocket socket = new AgentSocket(descriptor, Duration.ZERO);
        try {
            sessions.put(socket, Threads.startDaemon("gda-shm-agent", new Session(socket)));
        } catch (GdaException atALimit) {
            socket.close();
        }
    }

    /** Call it once no more can be served. */
    @Override
    public void close() {
        Map<AgentSocket, Thread> open;
        synchronized (this) {
            open = Map.copyOf(sessions);
        }
        open.keySet().forEach(AgentSocket::cut);
        open.values().forEach(Threads::join);
    }

    private final class Session implements Runnable {
        private final AgentSocket socket;
        private final MemorySegment request = Arena.ofAuto().allocate(AgentProtocol.REQUEST_BYTES, Long.BYTES);
        private final MemorySegment scratch = Arena.ofAuto().allocate(SCRATCH_BYTES, Long.BYTES);

        Session(AgentSocket socket) {
            this.socket = socket;
        }

        @Override
        public void run() {
            try {
                do {
                    socket.read(request, AgentProtocol.REQUEST_BYTES);
                } while (carryOut());
                answer(AgentProtocol.DENIED, 0);
            } catch (RequestError initiatorGone) {
                // There is nobody to tell.
            } finally {
                socket.close();
                synchronized (TargetAgent.this) {
                    sessions.remove(socket);
                }
            }
        }

        /** Returns false to deny the request, which ends the connection. */
        private boolean carryOut() {
            Opcode opcode = Opcode.of(word(AgentProtocol.OPCODE));
            long address = word(AgentProtocol.ADDRESS);
            long bytes = opcode == Opcode.PUT || opcode == Opcode.GET ? word(AgentProtocol.BYTES) : Long.BYTES;
            LocalRegion region = allowed(opcode, address, bytes);
            // Keeps this request behind the one before it.
            VarHandle.fullFence();
            if (region == null) {
                skip(false, opcode == Opcode.PUT ? bytes : 0);
                return false;
            }
            try {
                return switch (opcode) {
                    case PUT -> put(region.memory, address, bytes);
                    case GET -> get(region.memory, address, bytes);
                    default -> answer(AgentProtocol.DONE, atomic(opcode, region, address));
                };
            } catch (GdaException | IllegalStateException memoryGone) {
                return false;
            }
        }

        /** A word goes through the request's buffer, since the kernel's copy need not move it whole. */
        private boolean put(LocalMemory memory, long address, long bytes) {
            if (bytes > Long.BYTES) {
                return stream(false, memory, address, bytes);
            }
            socket.read(request, bytes);
            memory.write(request, 0, address, bytes);
            return answer(AgentProtocol.DONE, 0);
        }

        private boolean get(LocalMemory memory, long address, long bytes) {
            if (bytes > Long.BYTES) {
                return answer(AgentProtocol.DONE, 0) && stream(true, memory, address, bytes);
            }
            memory.read(address, request, 0, bytes);
            answer(AgentProtocol.DONE, 0);
            socket.write(request, bytes);
            return answer(AgentProtocol.DONE, 0);
        }

        private boolean stream(boolean out, LocalMemory memory, long address, long bytes) {
            long moved = socket.move(out, memory, address, bytes);
            skip(out, bytes - moved);
            // A file may have been cut within its last page meanwhile.
            return moved == bytes && memory.isPresent(address, bytes) && answer(AgentProtocol.DONE, 0);
        }

        private long atomic(Opcode opcode, LocalRegion region, long address) {
            long expected = word(AgentProtocol.EXPECTED);
            long value = word(AgentProtocol.VALUE);
            boolean add = opcode == Opcode.ADD;
            if (region.gpu == null) {
                return add
                        ? region.memory.fetchAdd(address, value)
                        : region.memory.compareSwap(address, expected, value);
            }
            synchronized (region) {
                long offset = address - region.address;
                return add ? region.gpu.fetchAdd(offset, value) : region.gpu.compareSwap(offset, expected, value);
            }
        }

        private @Nullable LocalRegion allowed(Opcode opcode, long address, long bytes) {
            LocalRegion region = locals.find(word(AgentProtocol.KEY));
            boolean allowed = region != null
                    && region.hasSecret(word(AgentProtocol.SECRET_HIGH), word(AgentProtocol.SECRET_LOW))
                    && (region.rights & opcode.right) != 0
                    && (opcode.isAtomic() ? address % Long.BYTES == 0 : region.gpu == null)
                    && region.memory.isPresent(address, bytes);
            return allowed ? region : null;
        }

        /** Drops or pads the rest of a transfer, so that the verdict behind it is found. */
        private void skip(boolean out, long bytes) {
            if (bytes > 0) {
                scratch.fill((byte) 0);
            }
            for (long left = bytes; left > 0; left -= SCRATCH_BYTES) {
                socket.move(out, null, scratch.address(), Math.min(left, SCRATCH_BYTES));
            }
        }

        private boolean answer(long verdict, long result) {
            scratch.set(JAVA_LONG, AgentProtocol.VERDICT, verdict);
            scratch.set(JAVA_LONG, AgentProtocol.RESULT, result);
            socket.write(scratch, AgentProtocol.ANSWER_BYTES);
            return true;
        }

        private long word(long offset) {
            return request.get(JAVA_LONG, offset);
        }
    }
}
