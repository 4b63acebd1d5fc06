package dev.gda.sim.nic;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.gda.api.Access;
import dev.gda.sim.queue.Fault;
import dev.gda.sim.queue.Sge;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.TimeUnit;

/**
 * Relaxed ordering, as PCIe has it: a write to memory with {@link Access#RELAXED} overtakes the writes before it, and
 * nothing else overtakes any. So a responder's writes wait here a little, and land before they are acknowledged.
 */
final class LateWrites {
    static final long WAIT_NANOS = TimeUnit.MICROSECONDS.toNanos(200);

    private static final int MOST_PACKETS = 64;

    private record Write(Packet packet, MemorySegment payload) {}

    private final Queue<Write> writes = new ArrayDeque<>();
    private final MemoryTable memory;

    LateWrites(MemoryTable memory) {
        this.memory = memory;
    }

    boolean isEmpty() {
        return writes.isEmpty();
    }

    /** Returns false if the packet must land now: it overtakes those here, or no write could overtake it. */
    boolean keep(Packet packet, MemoryTable.Range target, MemorySegment payload) throws Fault {
        boolean relaxed = target.entry().memory().rights().contains(Access.RELAXED);
        if (writes.isEmpty() ? !memory.hasRelaxed() : relaxed) {
            return false;
        }
        if (writes.size() == MOST_PACKETS) {
            land();
        }
        return writes.add(new Write(packet, MemorySegment.ofArray(payload.toArray(JAVA_BYTE))));
    }

    /** Each key is looked up anew, so nothing lands in a region that has closed. */
    void land() throws Fault {
        for (Write write = writes.poll(); write != null; write = writes.poll()) {
            Packet packet = write.packet;
            try (Arena arena = Arena.ofConfined()) {
                memory.remote(new Sge(packet.address(), packet.key(), packet.length()), Access.WRITE)
                        .write(
                                packet.operand(),
                                arena.allocate(packet.payload(), Long.BYTES).copyFrom(write.payload));
            } catch (Fault fault) {
                writes.clear();
                throw fault;
            }
        }
    }
}
