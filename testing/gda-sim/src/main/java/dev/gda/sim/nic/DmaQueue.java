package dev.gda.sim.nic;

import dev.gda.api.GdaException;
import dev.gda.api.Status;
import dev.gda.api.spi.CopyQueue;
import dev.gda.api.spi.GpuSharing;
import dev.gda.sim.nic.MemoryTable.Range;
import dev.gda.sim.queue.Fault;
import dev.gda.sim.queue.Wqe.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * A responder's accesses to memory, in order. A NIC that keeps time only starts those on GPU memory, and the GPU does them
 * behind its back. Any other must wait for these: its {@code try} call returns false, having done nothing.
 */
final class DmaQueue {
    private final boolean timed;
    private @Nullable CopyQueue copies;
    private @Nullable MemorySegment stage;
    private long mark;

    DmaQueue(boolean timed) {
        this.timed = timed;
    }

    /** Stands for all accesses so far. */
    long mark() {
        return mark;
    }

    boolean hasReached(long wanted) {
        return copies == null || copies.completed() >= wanted;
    }

    boolean isIdle() {
        return hasReached(mark);
    }

    /** Keeps later accesses behind those so far. Without it, the pieces of one request land in any order. */
    void fence() {
        if (copies != null) {
            copies.fence();
        }
    }

    /** Returns whether all accesses have happened. Either way none will later. */
    boolean drain() {
        try {
            if (copies != null) {
                copies.await();
            }
            return true;
        } catch (GdaException gpuFailed) {
            return false;
        }
    }

    boolean tryWrite(Range to, long offset, MemorySegment from) throws Fault {
        GpuSharing.Shared gpu = from.byteSize() <= CopyQueue.WORD_BYTES ? reached(to) : null;
        if (gpu != null) {
            start(to.onError(), queue -> queue.store(gpu, to.offset() + offset, from));
        } else if (isIdle()) {
            to.write(offset, from);
        } else {
            return false;
        }
        return true;
    }

    boolean tryCopy(Range to, long toOffset, Range from, long fromOffset, long bytes) throws Fault {
        GpuSharing.Shared dest = reached(to);
        GpuSharing.Shared source = dest == null ? null : reached(from);
        if (dest != null && source != null) {
            start(
                    to.onError(),
                    queue -> queue.copy(dest, to.offset() + toOffset, source, from.offset() + fromOffset, bytes));
            return true;
        } else if (!isIdle()) {
            return false;
        }
        if (stage == null) {
            stage = Arena.ofAuto().allocate(Packet.MOST_DIRECT, Long.BYTES);
        }
        from.read(fromOffset, stage.asSlice(0, bytes));
        to.write(toOffset, stage.asSlice(0, bytes));
        return true;
    }

    /** Starts a read or an atomic of one aligned word if that lies on the GPU, and returns whether it has. */
    boolean startsFetch(Kind kind, Range word, Packet request, MemorySegment into) throws Fault {
        GpuSharing.Shared gpu = reached(word);
        if (gpu != null) {
            start(word.onError(), queue -> switch (kind) {
                case FETCH_ADD -> queue.fetchAdd(gpu, word.offset(), request.operand(), into);
                case COMPARE_SWAP -> queue.compareSwap(gpu, word.offset(), request.expected(), request.operand(), into);
                default -> queue.load(gpu, word.offset(), into);
            });
        }
        return gpu != null;
    }

    private GpuSharing.@Nullable Shared reached(Range range) {
        if (!timed || range.entry().held() != null || !(range.entry().gpu() instanceof GpuSharing.Shared gpu)) {
            return null;
        }
        if (copies == null) {
            copies = gpu.newQueue();
        }
        return copies.reaches(gpu) ? gpu : null;
    }

    private void start(Status onError, ToLongFunction<CopyQueue> access) throws Fault {
        try {
            mark = access.applyAsLong(Objects.requireNonNull(copies));
        } catch (RuntimeException e) {
            throw MemoryTable.unreachable(onError, e);
        }
    }
}
