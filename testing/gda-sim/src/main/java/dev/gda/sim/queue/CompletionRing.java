package dev.gda.sim.queue;

import dev.gda.api.os.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.util.function.LongFunction;

/** The NIC's end of a completion queue. One entry is kept spare, to report an overrun in. */
final class CompletionRing {
    final RingMemory memory;
    private final int ownerOffset;
    private final MemorySegment memcpy = Libc.function("memcpy");
    private final MemorySegment callState;
    private final MemorySegment staged;
    private long produced;
    private long consumed;

    /** {@code earlier} gives the entry that was written at a position before the start. */
    CompletionRing(Arena arena, RingMemory memory, int ownerOffset, LongFunction<ByteBuffer> earlier) {
        this.memory = memory;
        this.ownerOffset = ownerOffset;
        this.callState = Libc.newCallState(arena);
        this.staged = arena.allocate(memory.stride);
        this.produced = memory.start;
        this.consumed = memory.start;
        for (long position = Math.max(0, memory.start - memory.depth); position < memory.start; position++) {
            memory.publish(position, earlier.apply(position), ownerOffset);
        }
    }

    boolean isCollapsed() {
        return memory.depth == 1;
    }

    long produced() {
        return produced;
    }

    long consumed() {
        return consumed;
    }

    /** Notes that software says it has read {@code count} entries more. */
    void release(long count) throws Fault {
        if (count > produced - consumed) {
            throw Fault.malformed("software returns " + count + " entries of completion queue " + Fault.hex(memory.id)
                    + ", which holds " + (produced - consumed) + "; its consumer index or epoch is wrong");
        }
        consumed += count;
    }

    void requireRoom() throws Fault {
        if (!isCollapsed() && produced - consumed >= memory.depth - 1) {
            throw Fault.malformed(
                    "completion queue " + Fault.hex(memory.id) + " has overrun: software has not returned "
                            + (produced - consumed) + " of its " + memory.depth + " entries");
        }
    }

    /** Writes the next entry, unless even the spare one is taken. */
    void write(ByteBuffer entry) {
        if (isCollapsed()) {
            overwrite(entry);
        } else if (produced - consumed < memory.depth) {
            memory.publish(produced++, entry, ownerOffset);
        }
    }

    /**
     * A collapsed entry has no owner bit, so its counter and its status must change together, as they do in a NIC's one
     * bus write. Java has no store of 32 bytes; the C library copies them with one vector store where the CPU has that.
     */
    private void overwrite(ByteBuffer entry) {
        staged.copyFrom(MemorySegment.ofBuffer(entry));
        VarHandle.releaseFence();
        Libc.invoke(memcpy, callState, memory.entries.address(), staged.address(), memory.stride, 0, 0, 0);
        memory.writeThrough(0, memory.stride);
    }
}
