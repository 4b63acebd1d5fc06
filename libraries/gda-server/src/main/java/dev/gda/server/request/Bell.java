package dev.gda.server.request;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.gda.api.os.Futex;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.function.BooleanSupplier;

/**
 * Shared words by which any process on the host wakes one thread. A ringer stores its work and then loads the flag; the
 * sleeper stores the flag and then looks for work. All of those are volatile, so one sees the other. Thread-safe.
 */
final class Bell {
    static final long BYTES = 2 * Integer.BYTES;

    private static final VarHandle WORD = JAVA_INT.varHandle();
    private static final long RINGS = 0;
    private static final long ASLEEP = Integer.BYTES;

    private final MemorySegment words;

    Bell(MemorySegment words) {
        this.words = words;
    }

    /** Only the sleeper lowers the flag, so a ringer that dies in here harms nobody. */
    void ring() {
        if ((int) WORD.getVolatile(words, ASLEEP) != 0) {
            int _ = (int) WORD.getAndAdd(words, RINGS, 1);
            Futex.wake(words);
        }
    }

    void sleepUnless(BooleanSupplier hasWork) {
        int rings = (int) WORD.getVolatile(words, RINGS);
        WORD.setVolatile(words, ASLEEP, 1);
        if (!hasWork.getAsBoolean()) {
            Futex.await(words, rings);
        }
        WORD.setVolatile(words, ASLEEP, 0);
    }
}
