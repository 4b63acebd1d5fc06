package dev.gda.ep.kernel;

import dev.gda.ep.round.CallKind;
import dev.gda.gin.GpuContext;
import dev.gda.gin.GpuWindow;
import dev.gda.gpu.GpuStream;
import dev.gda.gpu.Kernel;
import dev.gda.gpu.KernelArgument;
import dev.gda.gpu.layout.CValue;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Packs a call's steps into as few launches as their order allows. A launch runs grid steps, which must not depend on
 * each other, and then block steps, each of which follows all before it.
 */
final class StepLauncher {
    private static final int MOST_STEPS = Long.SIZE / Step.BITS;

    /** Up to this many items for each thread, one block is done before another launch could start. */
    private static final int LIGHT_ITEMS = 4;

    private final Kernel kernel;
    private final int blocks;
    private final int threads;

    // The Arguments of round.h. Its fields are looked up once, since every call sets them.
    private final CValue given = KernelSource.TYPES.create("Arguments");
    private final CValue gridStepsField = given.field("gridSteps");
    private final CValue blockStepsField = given.field("blockSteps");
    private final CValue tokensField = given.field("tokens");
    private final CValue scalesField = given.field("scales");
    private final CValue idsField = given.field("ids");
    private final CValue weightsField = given.field("weights");
    private final CValue outputField = given.field("output");
    private final CValue tokenMemoryBytesField = given.field("tokenMemoryBytes");
    private final CValue kindField = given.field("kind");
    private final CValue slotField = given.field("slot");
    private final CValue countField = given.field("count");
    private final CValue stagedField = given.field("staged");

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
        arguments = new Object[] {context, window, tables, errorRecord, (KernelArgument) given::words};
    }

    /** Starts a call, or one of its halves. */
    void start(GpuStream stream, CallKind kind, int slot, GpuInput input) {
        this.stream = stream;
        clearSteps();
        tokensField.set(input.tokens);
        scalesField.set(input.scales);
        idsField.set(input.ids);
        weightsField.set(input.weights);
        outputField.set(input.output);
        tokenMemoryBytesField.set(input.tokenMemoryBytes);
        countField.set(input.count);
        stagedField.set(input.staged ? 1 : 0);
        kindField.set(kind.code);
        slotField.set(slot);
    }

    StepLauncher block(Step step) {
        if (blockSteps == MOST_STEPS) {
            launch();
        }
        append(blockStepsField, blockSteps++, step);
        return this;
    }

    StepLauncher grid(Step step) {
        if (blockSteps > 0) {
            launch();
        }
        append(gridStepsField, gridSteps++, step);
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

    private static void append(CValue steps, int position, Step step) {
        steps.set(steps.get() | KernelSource.codeOf(step) << (Step.BITS * position));
    }

    private void clearSteps() {
        gridStepsField.set(0);
        blockStepsField.set(0);
        gridSteps = 0;
        blockSteps = 0;
    }
}
