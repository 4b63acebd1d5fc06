package dev.gda.ep.kernel;

import dev.gda.api.failure.Cleanup;
import dev.gda.ep.EpConfig;
import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.round.CallKind;
import dev.gda.ep.round.EpSettings;
import dev.gda.ep.round.HandleTable;
import dev.gda.ep.round.InputChecks;
import dev.gda.ep.round.LiveRanks;
import dev.gda.ep.round.RoundPlan;
import dev.gda.ep.round.RoundSignals;
import dev.gda.gin.ContextOptions;
import dev.gda.gin.Gin;
import dev.gda.gin.GpuContext;
import dev.gda.gin.GpuGin;
import dev.gda.gin.GpuWindow;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuStream;
import dev.gda.gpu.Kernel;
import dev.gda.gpu.PinnedMemory;
import dev.gda.job.Group;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The calls of {@code GpuExpertParallel} over one set of survivors. The other ranks' hosts learn of a refusal only after
 * they have queued further calls, so here it stops all rounds until the ranks recover.
 */
public final class GpuRounds implements LiveRanks.Rounds {
    public final WindowLayout layout;
    private final Gin gin;
    private final HandleTable handles;
    private final Gpu gpu;
    private final GpuContext context;
    private final GpuBuffer window;
    private final KernelTables tables;
    private final PinnedMemory errorRecord;
    private final KernelErrors errors;
    private final StepLauncher launcher;
    private final Schedules schedules;
    private final GpuInput[] inputs = new GpuInput[WindowLayout.SLOTS];
    private @Nullable RuntimeException broken;
    private @Nullable GpuStream refusedOn;

    public GpuRounds(Group opened, EpConfig config, HandleTable handles, Gin gin, int[] alive, Gpu gpu, int blocks) {
        this.gin = gin;
        this.gpu = gpu;
        this.handles = handles;
        int threads = opened.job().settings().get(EpSettings.THREADS) & -gpu.warpSize();
        Kernel kernel = gpu.compile(KernelSource.text(threads)).kernel("ep_steps");
        GpuGin kernels = GpuGin.open(gin, gpu);
        GpuWindow probe = kernels.allocate(Long.BYTES);
        RankPlacement placement = new RankPlacement(opened, alive, gin, probe::isMapped);
        probe.close();
        RoundPlan plan =
                new RoundPlan(config, placement, opened.job().settings().get(EpSettings.CHUNK));
        layout = plan.layout;
        context = kernels.createContext(
                ContextOptions.DEFAULT.withSignals(RoundSignals.count(layout.ranks, plan.links.mostDown)));
        GpuWindow shared = kernels.allocate(plan.links.end);
        window = shared.buffer();
        tables = new KernelTables(gpu, plan);
        try {
            errorRecord =
                    gpu.allocatePinned(KernelSource.TYPES.layout("ErrorRecord").byteSize());
        } catch (RuntimeException e) {
            throw Cleanup.after(e, tables.memory::close);
        }
        errors = new KernelErrors(errorRecord.segment(), config);
        launcher = new StepLauncher(kernel, blocks, threads, context, shared, tables, errorRecord.address());
        schedules = new Schedules(launcher, plan);
        Arrays.setAll(inputs, _ -> new GpuInput());
        try {
            // Where ranks share a GPU, one's allocation would wait for another's kernel, which waits for it.
            gin.group().barrier();
        } catch (RuntimeException e) {
            throw Cleanup.after(e, this::free);
        }
    }

    public long bufferBytes() {
        return window.size() + tables.memory.size();
    }

    public long dispatch(
            GpuStream stream,
            GpuBuffer tokens,
            @Nullable GpuBuffer scales,
            GpuBuffer ids,
            @Nullable GpuBuffer weights,
            int count,
            boolean half) {
        requireInStep();
        EpConfig config = layout.config;
        int slot;
        try {
            slot = handles.rotate();
            if (half) {
                InputChecks.checkHalves(config);
            }
            InputChecks.checkTokenCount(config, count);
            inputs[slot].count = count;
            takeTokens(slot, tokens, scales, half);
            inputs[slot].ids = checked(slot, "ids", ids, count, config.topK(), layout.idBytes);
            inputs[slot].longIds = config.longIds();
            if (weights == null) {
                InputChecks.checkCombineAppliesWeights(config);
            }
            takeWeights(slot, weights);
        } catch (RuntimeException e) {
            throw refuse(stream, e);
        }
        run(stream, CallKind.DISPATCH, slot, true, !half);
        return handles.issue(slot);
    }

    public void replay(GpuStream stream, long handle, GpuBuffer tokens, @Nullable GpuBuffer scales) {
        requireInStep();
        int slot;
        try {
            slot = handles.idleSlot(handle);
            takeTokens(slot, tokens, scales, false);
        } catch (RuntimeException e) {
            throw refuse(stream, e);
        }
        run(stream, CallKind.REPLAY, slot, true, true);
    }

    public long replay(GpuStream stream, RoutingBuffer kept, GpuBuffer tokens, @Nullable GpuBuffer scales) {
        requireInStep();
        int slot;
        try {
            slot = handles.rotate();
            inputs[slot].count = kept.state.tokens(handles);
            takeTokens(slot, tokens, scales, false);
            kept.giveTo(inputs[slot]);
        } catch (RuntimeException e) {
            throw refuse(stream, e);
        }
        run(stream, CallKind.REPLAY_KEPT, slot, true, true);
        return handles.issue(slot);
    }

    public RoutingBuffer newRouting() {
        return new RoutingBuffer(gpu, layout.config, handles);
    }

    public void keep(GpuStream stream, long handle, RoutingBuffer kept) {
        requireInStep();
        int slot = handles.idleSlot(handle);
        inputs[slot].kept = kept.address();
        kept.state.fill(handles, inputs[slot].count);
        launcher.start(stream, CallKind.DISPATCH, slot, inputs[slot]);
        launcher.grid(Step.KEEP).launch();
    }

    public void combine(
            GpuStream stream,
            long handle,
            GpuBuffer results,
            @Nullable GpuBuffer weights,
            GpuBuffer output,
            boolean half) {
        requireInStep();
        EpConfig config = layout.config;
        int slot;
        try {
            slot = handles.idleSlot(handle);
            int elementBytes = config.tokenType().bytes();
            if (layout.holdsResultsAt(results.address() - start(slot))) {
                inputs[slot].staged = false;
                inputs[slot].tokens = results.address();
            } else {
                takeResults(slot, "results", results, elementBytes);
            }
            if (weights != null) {
                InputChecks.checkCombineAppliesWeights(config);
            }
            takeWeights(slot, weights);
            inputs[slot].output = checked(slot, "output", output, inputs[slot].count, config.hidden(), elementBytes);
        } catch (RuntimeException e) {
            throw refuse(stream, e);
        }
        run(stream, weights == null ? CallKind.COMBINE : CallKind.COMBINE_WEIGHTED, slot, true, !half);
    }

    public void combineGradients(GpuStream stream, long handle, GpuBuffer gradients, GpuBuffer output) {
        requireInStep();
        int slot;
        try {
            slot = handles.idleSlot(handle);
            takeResults(slot, "gradients", gradients, Float.BYTES);
            inputs[slot].output =
                    checked(slot, "output", output, inputs[slot].count, layout.config.topK(), Float.BYTES);
        } catch (RuntimeException e) {
            throw refuse(stream, e);
        }
        run(stream, CallKind.COMBINE_GRADIENTS, slot, true, true);
    }

    public void receive(GpuStream stream, long handle) {
        requireInStep();
        int slot = handles.pendingSlot(handle);
        run(stream, handles.receiving(slot), slot, false, true);
    }

    public int slotOf(long handle) {
        return handles.slot(handle);
    }

    public GpuBuffer memoryOf(int slot) {
        return window.slice(slot * layout.slotBytes, layout.slotBytes);
    }

    public void check(GpuStream stream) {
        announceRefusal();
        stream.synchronize();
        context.check();
        errors.check();
    }

    @Override
    public void close() {
        announceRefusal();
        new Cleanup().run(gin::close).run(this::free).finish();
    }

    private void free() {
        new Cleanup().run(tables.memory::close).run(errorRecord::close).finish();
    }

    private void run(GpuStream stream, CallKind kind, int slot, boolean sends, boolean receives) {
        try {
            launcher.start(stream, kind, slot, inputs[slot]);
            if (sends) {
                schedules.send(kind, inputs[slot], !receives);
            }
            if (receives) {
                schedules.receive(kind, inputs[slot]);
            } else {
                handles.sent(slot, kind);
            }
            launcher.launch();
        } catch (RuntimeException e) {
            broken = e;
            throw e;
        }
    }

    private void takeTokens(int slot, GpuBuffer tokens, @Nullable GpuBuffer scales, boolean half) {
        EpConfig config = layout.config;
        GpuInput input = inputs[slot];
        boolean areRows = InputChecks.checkScales(config, scales != null);
        int scaleUnit = layout.scaleBytes % Integer.BYTES == 0 ? Integer.BYTES : 1;
        input.scales = scales == null
                ? 0
                : checked(slot, "scales", scales, input.count, layout.scaleBytes / scaleUnit, scaleUnit);
        input.tokens = areRows
                ? checked(slot, "tokens", tokens, input.count, layout.rowBytes, 1)
                : checked(
                        slot,
                        "tokens",
                        tokens,
                        input.count,
                        config.hidden(),
                        config.tokenType().bytes());
        input.quantised = config.fp8Dispatch() && !areRows;
        input.staged = half || input.quantised;
    }

    private void takeWeights(int slot, @Nullable GpuBuffer weights) {
        GpuInput input = inputs[slot];
        input.weights =
                weights == null ? 0 : checked(slot, "weights", weights, input.count, layout.config.topK(), Float.BYTES);
    }

    /** How many rows arrived only the kernel knows, so it checks the size. */
    private void takeResults(int slot, String name, GpuBuffer results, int elementBytes) {
        inputs[slot].staged = true;
        inputs[slot].tokenMemoryBytes = results.size();
        inputs[slot].tokens = checked(slot, name, results, results.size() / elementBytes, 1, elementBytes);
    }

    /** Returns the address. */
    private long checked(int slot, String name, GpuBuffer memory, long rows, long elements, int elementBytes) {
        long address = memory.address();
        InputChecks.checkSize(name, memory.size(), rows, elements * elementBytes);
        InputChecks.checkApart(name, address, rows * elements * elementBytes, start(slot), layout.slotBytes);
        if (address % elementBytes != 0) {
            throw new IllegalArgumentException("The memory for " + name + " is at 0x" + Long.toHexString(address)
                    + ", and a GPU needs its elements aligned to " + elementBytes + " bytes");
        }
        return address;
    }

    private long start(int slot) {
        return window.address() + slot * layout.slotBytes;
    }

    private RuntimeException refuse(GpuStream stream, RuntimeException reason) {
        broken = reason;
        refusedOn = stream;
        announceRefusal();
        return reason;
    }

    /** Later calls repeat this, since a launch into a capture that fails never runs. A second one does nothing. */
    private void announceRefusal() {
        if (refusedOn != null && broken != null) {
            try {
                launcher.start(refusedOn, CallKind.DISPATCH, 0, inputs[0]);
                launcher.block(Step.REFUSE).launch();
            } catch (RuntimeException e) {
                broken.addSuppressed(e);
                refusedOn = null;
            }
        }
    }

    private void requireInStep() {
        if (broken != null) {
            throw LiveRanks.needsRecovery(broken);
        }
        context.check();
    }
}
