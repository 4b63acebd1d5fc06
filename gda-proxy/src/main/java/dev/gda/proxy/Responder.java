package dev.gda.proxy;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/** The target's half of emulation on one queue pair: checks and applies atomics, and words the replies. */
final class Responder {
    private static final VarHandle WORD = JAVA_LONG.varHandle().withInvokeExactBehavior();

    private final AtomicTargets targets;
    private final Tally tally;
    private final long[] oldValues = new long[Messages.WINDOW];
    private final boolean[] fetches = new boolean[Messages.WINDOW];
    private long applied;
    private long answered;
    private long consumedReported;
    private int refusal = Messages.NOT_REFUSED;
    private boolean refusalReported;

    Responder(AtomicTargets targets, Tally tally) {
        this.targets = targets;
        this.tally = tally;
    }

    /** Returns whether an atomic was refused. Whatever the peer sent after it must have no effect. */
    boolean hasRefused() {
        return refusal != Messages.NOT_REFUSED;
    }

    boolean isFull() {
        return applied - answered == Messages.WINDOW;
    }

    void apply(int kind, MemorySegment message, long offset) {
        long address = message.get(JAVA_LONG_UNALIGNED, offset + Messages.ADDRESS);
        AtomicTargets.Local target = targets.byToken.find(message.get(JAVA_LONG_UNALIGNED, offset + Messages.TOKEN));
        MemorySegment words = target == null ? null : target.writableAt(address);
        if (target == null || words == null || address % Long.BYTES != 0) {
            refusal = words != null
                    ? Messages.MISALIGNED
                    : target != null && target.words() == null ? Messages.GPU_MEMORY : Messages.OUTSIDE_REGIONS;
            tally.errors++;
            return;
        }
        long at = address - words.address();
        long operand = message.get(JAVA_LONG_UNALIGNED, offset + Messages.OPERAND);
        long compare = message.get(JAVA_LONG_UNALIGNED, offset + Messages.COMPARE);
        int slot = slot(applied);
        // The message came after the data of earlier puts, and these full fences pass that order on to whoever waits.
        oldValues[slot] = kind == Messages.ADD || kind == Messages.FETCH_ADD
                ? (long) WORD.getAndAdd(words, at, operand)
                : (long) WORD.compareAndExchange(words, at, compare, operand);
        target.raiseFault();
        fetches[slot] = kind == Messages.FETCH_ADD || kind == Messages.FETCH_COMPARE_SWAP;
        applied++;
        tally.emulatedAtomics++;
    }

    boolean owesReply(long consumed) {
        return answered < applied || consumed != consumedReported || (hasRefused() && !refusalReported);
    }

    /** One reply covers the atomics up to the next that fetches. */
    void writeReply(MemorySegment reply, long consumed) {
        boolean fetched = false;
        while (answered < applied && !fetched) {
            fetched = fetches[slot(answered++)];
        }
        consumedReported = consumed;
        refusalReported = hasRefused() && answered == applied;
        reply.set(JAVA_LONG, Messages.APPLIED, answered);
        reply.set(JAVA_LONG, Messages.OLD_VALUE, fetched ? oldValues[slot(answered - 1)] : 0);
        reply.set(JAVA_LONG, Messages.CONSUMED, consumed);
        reply.set(JAVA_LONG, Messages.REFUSAL, refusalReported ? refusal : Messages.NOT_REFUSED);
    }

    private static int slot(long atomic) {
        return (int) atomic & (Messages.WINDOW - 1);
    }
}
