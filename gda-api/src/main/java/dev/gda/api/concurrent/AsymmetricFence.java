package dev.gda.api.concurrent;

import java.lang.foreign.Arena;

/**
 * A fence that one thread pays for on behalf of all. Let a busy thread do an opaque store and then a volatile load,
 * with no fence between, while a rare one does a volatile store, calls {@link #fenceAllThreads}, and loads. Then at
 * least one of the two sees the other's store. Thread-safe.
 */
public final class AsymmetricFence {
    private AsymmetricFence() {}

    /**
     * Acts as a full fence in every thread of this JVM. Takes some tens of microseconds, or a time slice if threads
     * that spin outnumber the cores.
     */
    @SuppressWarnings("MustBeClosedChecker")
    public static void fenceAllThreads() {
        // To close a shared arena, HotSpot makes a handshake with each thread. No specification promises that, so a
        // jcstress test pins it. membarrier(2) is specified, but sandboxes refuse it and it needs native access.
        Arena.ofShared().close();
    }
}
