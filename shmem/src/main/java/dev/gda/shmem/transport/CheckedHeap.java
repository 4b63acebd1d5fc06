package dev.gda.shmem.transport;

import dev.gda.job.check.CheckedContext.Place;
import dev.gda.job.check.CheckedMemory;
import dev.gda.job.check.Checker;
import dev.gda.job.check.LibraryRules;
import dev.gda.job.fabric.Fabric;
import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.memory.Heap;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The heap's blocks, as the check knows them. PEs are numbered as in the world. Thread-safe. */
public final class CheckedHeap implements AutoCloseable {
    static final int COMPARE_SWAP = -1;

    private static final AtomicOp[] OPS = AtomicOp.values();
    private static final LibraryRules RULES = new LibraryRules(true, "quiet()", "barrierAll()", CheckedHeap::apply);

    public final Checker checker;
    final Fabric fabric;
    final Heap heap;

    /** The PEs whose memory the program may store to, behind the check's back. */
    final Set<Integer> mappedPes = ConcurrentHashMap.newKeySet();

    private final Map<MemorySegment.Scope, CheckedMemory> blocks = new ConcurrentHashMap<>();

    public CheckedHeap(Checker checker, Fabric fabric, Heap heap) {
        this.checker = checker;
        this.fabric = fabric;
        this.heap = heap;
    }

    /** Collective. */
    public void add(MemorySegment block) {
        blocks.put(block.scope(), checker.expose(fabric, "the block", block, false, RULES));
    }

    public void remove(MemorySegment block) {
        CheckedMemory memory = blocks.remove(block.scope());
        if (memory != null) {
            memory.close();
        }
    }

    public void noteMapped(int pe) {
        mappedPes.add(pe);
    }

    @Override
    public void close() {
        blocks.values().forEach(CheckedMemory::close);
        blocks.clear();
    }

    /** Returns the place of a range, not empty, that {@link Heap#locate} has accepted. */
    Place place(MemorySegment symmetric, long offset, int pe) {
        CheckedMemory memory = blocks.get(symmetric.scope());
        if (memory == null) {
            throw new IllegalStateException("This segment cannot be used: it has been freed, or its Shmem is closed");
        }
        return new Place(memory, pe, memory.offsetOf(symmetric) + offset);
    }

    @SuppressWarnings("EnumOrdinal") // all PEs run the same release
    static int codeOf(AtomicOp op, boolean floating) {
        return 2 * op.ordinal() + (floating ? 1 : 0);
    }

    private static long apply(int code, int bytes, long old, long operand, long expected) {
        if (code == COMPARE_SWAP) {
            return old == expected ? operand : old;
        }
        return Atomics.apply(OPS[code / 2], code % 2 == 1, bytes, old, operand);
    }
}
