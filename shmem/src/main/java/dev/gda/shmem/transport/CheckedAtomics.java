package dev.gda.shmem.transport;

import static dev.gda.job.check.CheckedContext.ORDERED;
import static dev.gda.shmem.transport.CheckedHeap.COMPARE_SWAP;
import static dev.gda.shmem.transport.CheckedHeap.codeOf;

import dev.gda.job.check.AccessKind;
import dev.gda.job.check.CheckedContext.Call;
import dev.gda.job.check.CheckedContext.WordOp;
import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.memory.WordAccess;
import java.lang.foreign.MemorySegment;

/** One context's atomics under the check. The target's CPU carries them all out. */
public final class CheckedAtomics extends Atomics {
    private final CheckedTransfers transfers;

    private CheckedAtomics(Heap heap, CheckedTransfers transfers, RemoteOps remote) {
        super(heap, transfers, remote, null);
        this.transfers = transfers;
    }

    /** Takes what {@link CheckedTransfers#of} gave. The types are the superclasses, for the same reason. */
    public static Atomics of(Heap heap, Transfers transfers, RemoteOps remote) {
        return new CheckedAtomics(heap, (CheckedTransfers) transfers, remote);
    }

    @Override
    public long fetch(MemorySegment source, long offset, int bytes, int pe) {
        return fetch(
                new WordOp(transfers.wordAt(source, offset, bytes, pe), AccessKind.WORD_READ, bytes, 0, 0, 0, ORDERED));
    }

    @Override
    public void update(MemorySegment dest, long offset, int bytes, AtomicOp op, long value, int pe) {
        update(atomic(dest, offset, bytes, codeOf(op, false), 0, value, pe));
    }

    @Override
    public void updateFloating(MemorySegment dest, long offset, int bytes, AtomicOp op, long bits, int pe) {
        update(atomic(dest, offset, bytes, codeOf(requireFloating(op), true), 0, bits, pe));
    }

    @Override
    long fetchUpdate(MemorySegment dest, long offset, int bytes, AtomicOp op, boolean floating, long value, int pe) {
        return fetch(atomic(dest, offset, bytes, codeOf(op, floating), 0, value, pe));
    }

    @Override
    public long compareSwap(MemorySegment dest, long offset, int bytes, long expected, long value, int pe) {
        return fetch(atomic(dest, offset, bytes, COMPARE_SWAP, expected, value, pe));
    }

    @Override
    public void fetchUpdateLater(
            MemorySegment result,
            long to,
            MemorySegment dest,
            long offset,
            int bytes,
            AtomicOp op,
            long value,
            int pe) {
        fetchLater(result, to, atomic(dest, offset, bytes, codeOf(op, false), 0, value, pe));
    }

    @Override
    public void compareSwapLater(
            MemorySegment result,
            long to,
            MemorySegment dest,
            long offset,
            int bytes,
            long expected,
            long value,
            int pe) {
        fetchLater(result, to, atomic(dest, offset, bytes, COMPARE_SWAP, expected, value, pe));
    }

    private WordOp atomic(MemorySegment dest, long offset, int bytes, int code, long expected, long value, int pe) {
        return new WordOp(
                transfers.wordAt(dest, offset, bytes, pe), AccessKind.ATOMIC, bytes, code, value, expected, ORDERED);
    }

    private void update(WordOp op) {
        try (Call call = transfers.begin()) {
            call.update(op);
        }
    }

    private long fetch(WordOp op) {
        try (Call call = transfers.begin()) {
            return call.fetch(op);
        }
    }

    /** The word changes at once, and only the result comes late. */
    private void fetchLater(MemorySegment result, long to, WordOp op) {
        checkResult(result, to, op.bytes());
        try (Call call = transfers.begin()) {
            call.write(result, to, op.bytes());
            long old = call.fetch(op);
            call.deliverLater(op.place(), result, to, op.bytes(), () -> WordAccess.store(result, to, op.bytes(), old));
        }
    }
}
