package dev.gda.proxy.atomics;

import static dev.gda.proxy.atomics.AtomicMessages.slot;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.GdaException;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.MemoryFaultException;
import dev.gda.api.spi.GpuSharing;
import dev.gda.proxy.posting.LiveCounters;
import java.lang.foreign.MemorySegment;
import org.slf4j.LoggerFactory;

/** The target's half of emulation on one queue pair: checks and applies atomics, and builds the replies. */
final class AtomicResponder {
    private final AtomicTargets targets;
    private final LiveCounters counts;
    private final long[] oldValues = new long[AtomicMessages.WINDOW];
    private final boolean[] fetches = new boolean[AtomicMessages.WINDOW];
    private long applied;
    private long answered;
    private long consumedReported;
    private int refusal = AtomicMessages.NOT_REFUSED;
    private boolean refusalReported;

    AtomicResponder(AtomicTargets targets, LiveCounters counts) {
        this.targets = targets;
        this.counts = counts;
    }

    /** Returns whether an atomic was refused. Whatever the peer sent after it must have no effect. */
    boolean hasRefused() {
        return refusal != AtomicMessages.NOT_REFUSED;
    }

    boolean isFull() {
        return applied - answered == AtomicMessages.WINDOW;
    }

    void apply(int kind, MemorySegment message, long offset) {
        long address = message.get(JAVA_LONG_UNALIGNED, offset + AtomicMessages.ADDRESS);
        long token = message.get(JAVA_LONG_UNALIGNED, offset + AtomicMessages.TOKEN);
        LocalMemory target = targets.byToken.find(token);
        GpuSharing.Shared gpu = target == null || target.gpu() == null ? null : targets.onGpu.find(token);
        if (target == null || !target.covers(address, Long.BYTES)) {
            refuse(AtomicMessages.OUTSIDE_REGIONS);
        } else if (target.gpu() != null && gpu == null) {
            refuse(AtomicMessages.GPU_MEMORY);
        } else if (address % Long.BYTES != 0) {
            refuse(AtomicMessages.MISALIGNED);
        } else {
            long operand = message.get(JAVA_LONG_UNALIGNED, offset + AtomicMessages.OPERAND);
            long compare = message.get(JAVA_LONG_UNALIGNED, offset + AtomicMessages.COMPARE);
            try {
                // The message came after the data of earlier puts, and these full fences pass that order on to whoever
                // waits.
                boolean adds = kind == AtomicMessages.ADD || kind == AtomicMessages.FETCH_ADD;
                if (gpu == null) {
                    oldValues[slot(applied)] =
                            adds ? target.fetchAdd(address, operand) : target.compareSwap(address, compare, operand);
                } else {
                    long at = address - target.address();
                    oldValues[slot(applied)] = adds ? gpu.fetchAdd(at, operand) : gpu.compareSwap(at, compare, operand);
                }
                fetches[slot(applied++)] = AtomicMessages.fetches(kind);
                counts.emulatedAtomics++;
            } catch (MemoryFaultException | IllegalStateException gone) {
                refuse(AtomicMessages.OUTSIDE_REGIONS);
            } catch (GdaException e) {
                LoggerFactory.getLogger(AtomicResponder.class)
                        .warn("An atomic on GPU memory failed: {}", e.getMessage());
                refuse(AtomicMessages.GPU_MEMORY);
            }
        }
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
        reply.set(JAVA_LONG, AtomicMessages.APPLIED, answered);
        reply.set(JAVA_LONG, AtomicMessages.OLD_VALUE, fetched ? oldValues[slot(answered - 1)] : 0);
        reply.set(JAVA_LONG, AtomicMessages.CONSUMED, consumed);
        reply.set(JAVA_LONG, AtomicMessages.REFUSAL, refusalReported ? refusal : AtomicMessages.NOT_REFUSED);
    }

    private void refuse(int reason) {
        refusal = reason;
        counts.errors++;
    }
}
