package dev.gda.ep;

import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;

/** The calls of either implementation, on host data, so that one set of cases serves both. */
interface Layer extends AutoCloseable {
    /** Where the experts leave their results. */
    enum Results {
        OWN_MEMORY,
        COMBINE_BUFFER,
        OVER_THE_ROWS
    }

    /** {@code quantised} passes the FP8 form, and {@code half} leaves the receive half to the caller. */
    long dispatch(Batch batch, boolean quantised, boolean half);

    void replay(long handle, Batch batch, boolean quantised);

    void receive(long handle);

    Received received(long handle);

    /** Returns the handle's routing, kept. */
    Object keep(long handle);

    long replayKept(Object routing, Batch batch, boolean quantised);

    /** {@code experts} fills the results. */
    default void combine(long handle, Results where, Consumer<MemorySegment> experts, boolean half) {
        combine(handle, where, experts, null, half);
    }

    void combine(long handle, Results where, Consumer<MemorySegment> experts, MemorySegment weights, boolean half);

    /** Returns at least a float for each choice. */
    MemorySegment combineWeightGradients(long handle, float[] gradients);

    /** Returns the output of the handle's last combine. */
    MemorySegment output(long handle);

    AbstractExpertParallel ep();

    @Override
    void close();
}
