package dev.gda.ep.kernel;

import dev.gda.ep.round.CallKind;
import dev.gda.gin.GpuContext;
import dev.gda.gin.GpuWindow;
import dev.gda.gpu.GpuStream;
import dev.gda.gpu.Kernel;
import dev.gda.gpu.KernelArgument;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Packs a call's steps into as few launches as their order allows. A launch runs grid steps, which must not depend on
 * each other, and then block steps, each of which follows all before it.
 */
final class StepLauncher {
    // The words of round.h's Arguments.
    private static final int GRID_STEPS = 0;
    private static final int BLOCK_STEPS = 1;
    private static final int TOKENS = 2;
    private static final int SCALES = 3;
    private static final int IDS = 4;
    private static final int WEIGHTS = 5;
    private static final int OUTPUT = 6;
    private static final int TOKEN_MEMORY_BYTES = 7;
    private static final int KIND_AND_SLOT = 8;
    private static final int COUNT_AND_STAGED = 9;
    private static final int WORDS = 10;

    private static final int MOST_STEPS = Long.SIZE / Step.BITS;

    /** Up to this many items for each thread, one block is done before another launch could start. */
    private static final int LIGHT_ITEMS = 4;

    private final Kernel kernel;
    private final int blocks;
    private final int threads;
    private final long[] words = new long[WORDS];
    private final Object[] arguments;
    private @Nullable GpuStream stream;
    private int gridSteps;
    private int blockSteps;

    StepLauncher(
            Kernel kernel,
            int blocks,
            int threads,
            GpuContext context,
            GpuWindow window,
            long tables,
            long errorRecord) {
        this.kernel = kernel;
        this.blocks = blocks;
        this.threads = threads;
        arguments = new Object[] {context, window, tables, errorRecord, (KernelArgument) () -> words};
    }

    /** Starts a call, or one of its halves. */
    void start(GpuStream stream, CallKind kind, int slot, GpuInput input) {
        this.stream = stream;
        clearSteps();
        words[TOKENS] = input.tokens;
        words[SCALES] = input.scales;
        words[IDS] = input.ids;
        words[WEIGHTS] = input.weights;
        words[OUTPUT] = input.output;
        words[TOKEN_MEMORY_BYTES] = input.tokenMemoryBytes;
        words[KIND_AND_SLOT] = (long) slot << Integer.SIZE | kind.code;
        words[COUNT_AND_STAGED] = (input.staged ? 1L << Integer.SIZE : 0) | input.count;
    }

    StepLauncher block(Step step) {
        if (blockSteps == MOST_STEPS) {
            launch();
        }
        words[BLOCK_STEPS] |= step.code() << (Step.BITS * blockSteps++);
        return this;
    }

    StepLauncher grid(Step step) {
        if (blockSteps > 0) {
            launch();
        }
        words[GRID_STEPS] |= step.code() << (Step.BITS * gridSteps++);
        return this;
    }

    /** Adds a step that follows all before it, on one block or on the grid as its size suggests. Block steps may follow. */
    StepLauncher sized(Step step, long items) {
        if (items <= (long) LIGHT_ITEMS * threads) {
            return block(step);
        }
        launch();
        return grid(step);
    }

    /** Launches the steps so far. Later ones follow them. */
    void launch() {
        if (gridSteps + blockSteps > 0) {
            Objects.requireNonNull(stream).launch(kernel, gridSteps > 0 ? blocks : 1, threads, arguments);
            clearSteps();
        }
    }

    private void clearSteps() {
        words[GRID_STEPS] = 0;
        words[BLOCK_STEPS] = 0;
        gridSteps = 0;
        blockSteps = 0;
    }
}
