package dev.gda.ring;

import dev.gda.api.spi.ProviderUnavailableException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

/**
 * Orders the CPU's accesses as a NIC sees them. Java's fences promise order among threads only; on x86-64 the
 * instructions behind them order devices too, which is why {@link #requireStrongEnough} admits nothing else.
 */
public final class Barriers {
    private static final VarHandle REGISTER =
            ValueLayout.JAVA_LONG.withOrder(ByteOrder.LITTLE_ENDIAN).varHandle().withInvokeExactBehavior();
    private static final VarHandle WORD =
            ValueLayout.JAVA_INT.withOrder(ByteOrder.LITTLE_ENDIAN).varHandle().withInvokeExactBehavior();

    private Barriers() {}

    /** Returns whether Java can order a WQE before its doorbell on this processor. */
    public static boolean areStrongEnough() {
        return processor().equals("amd64") || processor().equals("x86_64");
    }

    /** Declines a processor on which a doorbell could overtake its WQE. */
    public static void requireStrongEnough() {
        if (!areStrongEnough()) {
            throw new ProviderUnavailableException(
                    "On " + processor() + ", Java has no fence strong enough to order a request before its doorbell.",
                    "Use the verbs provider, which auto then chooses. Kernels can still post directly there.");
        }
    }

    private static String processor() {
        return System.getProperty("os.arch", "an unknown processor");
    }

    /** Earlier loads and stores of ordinary memory come before later stores. */
    public static void toDevice() {
        VarHandle.releaseFence();
    }

    /** Drains the store buffer and the write-combining buffers, by a locked instruction. */
    public static void flush() {
        VarHandle.fullFence();
        // C2 drops a full fence that another follows with no acquire in between. That would do for threads only.
        VarHandle.acquireFence();
    }

    /** Stores a doorbell whole and exactly once, little-endian. {@code memory} may be {@link Unchecked#memory}. */
    public static void storeDoorbell(MemorySegment memory, long offset, long value) {
        REGISTER.setOpaque(memory, Unchecked.address(offset, 0) & -Long.BYTES, value);
    }

    /** Stores a doorbell record, big-endian, after the accesses to the entries that it counts. */
    public static void storeRecord(MemorySegment memory, long offset, int value) {
        WORD.setRelease(memory, Unchecked.address(offset, 0), Integer.reverseBytes(value));
    }

    /** Loads, little-endian, the word that says who owns a CQE. Later loads see the rest of that entry. */
    public static int loadOwnerWord(MemorySegment entries, long offset) {
        return (int) WORD.getAcquire(entries, offset);
    }
}
