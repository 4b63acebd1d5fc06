package dev.gda.ep.kernel;

import dev.gda.ep.round.CallKind;
import dev.gda.gin.GpuContext;
import dev.gda.gin.GpuWindow;
import dev.gda.gpu.GpuStream;
import dev.gda.gpu.Kernel;
import dev.gda.gpu.KernelArgument;
import dev.gda.gpu.layout.CValue;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Packs a call's steps into as few launches as their order allows. A launch runs grid steps, which must not depend on
 * each other, and then block steps, each of which follows all before it.
 */
final class StepLauncher {
    /** The kernel shares work out in 32-bit arithmetic, and no GPU runs more at once. */
    private static final int MOST_BLOCKS = 1024;

    final int threads;
    private final Kernel kernel;
    private final int blocks;

    // The Arguments of round.h. Its fields are looked up once, since every call sets them.
    private final CValue given = KernelSource.TYPES.create("Arguments");
    private final CValue gridStepsField = given.field("gridSteps");
    private final CValue allStepsField = given.field("allSteps");
    private final CValue tokensField = given.field("tokens");
    private final CValue scalesField = given.field("scales");
    private final CValue idsField = given.field("ids");
    private final CValue weightsField = given.field("weights");
    private final CValue outputField = given.field("output");
    private final CValue keptField = given.field("kept");
    private final CValue tokenMemoryBytesField = given.field("tokenMemoryBytes");
    private final CValue kindField = given.field("kind");
    private final CValue slotField = given.field("slot");
    private final CValue countField = given.field("count");
    private final CValue stagedField = given.field("staged");
    private final CValue longIdsField = given.field("longIds");
    private final CValue[] stepFields = new CValue[Step.MOST];

    private final Object[] arguments;
    private @Nullable GpuStream stream;
    private int gridSteps;
    private int allSteps;

    StepLauncher(
            Kernel kernel,
            int blocks,
            int threads,
            GpuContext context,
            GpuWindow window,
            KernelTables tables,
            long errorRecord) {
        this.kernel = kernel;
        this.blocks = Math.min(blocks, MOST_BLOCKS);
        this.threads = threads;
        given.set("listBytes", tables.listBytes);
        Arrays.setAll(stepFields, given.field("steps")::element);
        arguments = new Object[] {context, window, tables.memory.address(), errorRecord, (KernelArgument) given::words};
    }

    /** Returns the {@code Task} of round.h: a step for a tier or some roles, and for some chunks. */
    static int task(Step step, long whom, int firstChunk, int endChunk) {
        return (int) (KernelSource.codeOf(step) | whom << 8) | firstChunk << 16 | endChunk << 24;
    }

    /** Starts a call, or one of its halves. */
    void start(GpuStream stream, CallKind kind, int slot, GpuInput input) {
        this.stream = stream;
        gridSteps = 0;
        allSteps = 0;
        tokensField.set(input.tokens);
        scalesField.set(input.scales);
        idsField.set(input.ids);
        weightsField.set(input.weights);
        outputField.set(input.output);
        keptField.set(input.kept);
        tokenMemoryBytesField.set(input.tokenMemoryBytes);
        countField.set(input.count);
        stagedField.set(input.staged ? 1 : 0);
        longIdsField.set(input.longIds ? 1 : 0);
        kindField.set(kind.code);
        slotField.set(slot);
    }

    StepLauncher block(Step step) {
        return block(task(step, 0, 0, 0));
    }

    StepLauncher block(int task) {
        if (allSteps == Step.MOST) {
            launch();
        }
        stepFields[allSteps++].set(task);
        return this;
    }

    StepLauncher grid(Step step) {
        return grid(task(step, 0, 0, 0));
    }

    StepLauncher grid(int task) {
        if (allSteps > gridSteps || allSteps == Step.MOST) {
            launch();
        }
        gridSteps++;
        return block(task);
    }

    /** Sees that the next so many block steps share a launch, and with it shared memory. */
    StepLauncher together(int steps) {
        return allSteps + steps > Step.MOST ? launch() : this;
    }

    /** Launches the steps so far. Later ones follow them. */
    StepLauncher launch() {
        if (allSteps > 0) {
            gridStepsField.set(gridSteps);
            allStepsField.set(allSteps);
            Objects.requireNonNull(stream).launch(kernel, gridSteps > 0 ? blocks : 1, threads, arguments);
            gridSteps = 0;
            allSteps = 0;
        }
        return this;
    }
}
