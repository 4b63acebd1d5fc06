package dev.gda.api.base;

import dev.gda.api.wire.WireWriter;
import java.util.function.BooleanSupplier;

/** A provider's side of a local region. Any thread may call it, but only {@link #key} runs beside other calls. */
public interface Registration {
    /** Returns the lkey, in host order. */
    int key();

    /** Writes what the peer's {@code importMemory} needs. */
    void describe(WireWriter out);

    /**
     * For a provider that must wait for peers before it can {@link #release}, and may have to give up: holds their
     * writes off, and waits for those under way. If it throws, nothing has changed. It is not called where the memory
     * is being freed.
     *
     * @return what lets the peers go on, should the region stay open after all
     */
    default Runnable suspend() {
        return () -> {};
    }

    /**
     * For a provider whose driver may give a freed key to the next registration: after {@link #release}, and for as long as
     * {@code inUse} holds, this region's keys must not come to fit other memory. {@code inUse} takes no lock.
     */
    default void guardKeys(BooleanSupplier inUse) {}

    /**
     * Deregisters. Called once, perhaps by a thread that is closing the memory's arena. The memory may be freed as soon
     * as this returns, so nothing may touch it from then on, for a peer's request or for a local one.
     */
    void release();
}
