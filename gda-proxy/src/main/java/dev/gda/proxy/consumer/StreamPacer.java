package dev.gda.proxy.consumer;

import dev.gda.proxy.layout.RingLayout;
import dev.gda.proxy.ring.RingBuffer;
import dev.gda.proxy.ring.SlotWords;
import java.lang.invoke.VarHandle;

/**
 * Keeps the proxy a stride behind a long stream of commands that are published in order. Right behind the producer, it
 * would take away each cache line that is about to be written, and both would run at a third of their rate. Proxy thread
 * only.
 */
public final class StreamPacer {
    static final int STRIDE = 64;

    /** Smaller batches are no sign of a stream, so an exchange of single commands is never held back. */
    static final int SMALLEST_BURST = 8;

    /** The commands that show a stream. Each stream ends with one needless hold, so only a long one is worth pacing. */
    public static final int STREAM = 2048;

    private static final long LONGEST_HOLD_NANOS = 8_000;

    private final RingBuffer ring;
    private int streak;
    private boolean holding;
    private long heldSince;

    StreamPacer(RingBuffer ring) {
        this.ring = ring;
    }

    boolean followsStream() {
        return streak >= STREAM;
    }

    /** Returns a stride if so many commands after {@code tail} are ready, and else 0. A long hold ends the stream. */
    int countReady(long tail) {
        if (SlotWords.get(SlotWords.of(ring.firstSlot, ring.slots, tail + STRIDE), RingLayout.SEQUENCE)
                == tail + STRIDE) {
            // Pairs with the producer's release fence, which also follows the fields of all earlier commands.
            VarHandle.acquireFence();
            holding = false;
            return STRIDE;
        }
        long now = System.nanoTime();
        if (!holding) {
            holding = true;
            heldSince = now;
        } else if (now - heldSince > LONGEST_HOLD_NANOS) {
            holding = false;
            streak = 0;
        }
        Thread.onSpinWait();
        return 0;
    }

    void took(int commands) {
        if (commands >= SMALLEST_BURST && streak < STREAM) {
            streak += commands;
        }
    }
}
