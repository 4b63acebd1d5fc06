package dev.gda.ep;

import dev.gda.api.failure.Cleanup;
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
 * The calls of {@link GpuExpertParallel} over one set of survivors. The other ranks' hosts learn of a refusal only after
 * they have queued further calls, so here it stops all rounds until the ranks recover.
 */
final class GpuRounds implements Members.Rounds {
    /** Besides those of {@link Exchange}: the sender makes no more calls. */
    private static final int STOPPED_SIGNALS = 1;

    final Layout layout;
    private final Gin gin;
    private final Handles handles;
    private final boolean allMapped;
    private final GpuContext context;
    private final GpuBuffer window;
    private final GpuBuffer tables;
    private final PinnedMemory complaint;
    private final Launcher launcher;
    private final Schedules schedules;
    private final GpuReceived[] received = new GpuReceived[Handles.SLOTS];
    private final GpuInput[] inputs = new GpuInput[Handles.SLOTS];
    private @Nullable RuntimeException broken;
    private @Nullable GpuStream refusedOn;

    GpuRounds(Group opened, EpConfig config, Handles handles, Gin gin, int[] alive, Gpu gpu, int blocks) {
        this.gin = gin;
        this.handles = handles;
        int threads = opened.job().settings().get(KernelSource.THREADS) & -gpu.warpSize();
        Kernel kernel = gpu.compile(KernelSource.text(threads)).kernel("ep_steps");
        GpuGin kernels = GpuGin.open(gin, gpu);
        GpuWindow probe = kernels.allocate(Long.BYTES);
        Placement placement = new Placement(opened, alive, gin, config.lowLatency(), probe::isMapped);
        probe.close();
        allMapped = placement.allMapped;
        layout = new Layout(config, placement.ranks, placement.depots, allMapped);
        context = kernels.createContext(
                ContextOptions.DEFAULT.withSignals((Exchange.SIGNALS + STOPPED_SIGNALS) * layout.ranks));
        GpuWindow shared = kernels.allocate(layout.bytes());
        window = shared.buffer();
        tables = gpu.allocate(KernelTables.bytes(layout));
        try {
            tables.copyFrom(KernelTables.head(layout, placement));
            complaint = gpu.allocatePinned(KernelFaults.BYTES);
        } catch (RuntimeException e) {
            throw Cleanup.after(e, tables::close);
        }
        launcher = new Launcher(kernel, blocks, threads, context, shared, tables.address(), complaint.address());
        schedules = new Schedules(launcher, layout, placement);
        Arrays.setAll(inputs, _ -> new GpuInput());
        Arrays.setAll(
                received,
                slot -> new GpuReceived(layout, window.slice(slot * layout.slotBytes, layout.slotBytes), placement.me));
        try {
            // Where ranks share a GPU, one's allocation would wait for another's kernel, which waits for it.
            gin.group().barrier();
        } catch (RuntimeException e) {
            throw Cleanup.after(e, this::free);
        }
    }

    long dispatch(
            GpuStream stream,
            GpuBuffer tokens,
            @Nullable GpuBuffer scales,
            GpuBuffer ids,
            GpuBuffer weights,
            int count,
            boolean half) {
        requireInStep();
        EpConfig config = layout.config;
        int slot;
        try {
            slot = handles.rotate();
            if (half) {
                Inputs.checkHalves(config);
            }
            Inputs.checkTokenCount(config, count);
            inputs[slot].count = count;
            takeTokens(slot, tokens, scales);
            inputs[slot].ids = checked(slot, "ids", ids, count, config.topK(), config.idBytes());
            inputs[slot].weights = checked(slot, "weights", weights, count, config.topK(), Float.BYTES);
        } catch (RuntimeException e) {
            throw refuse(stream, e);
        }
        run(stream, Call.DISPATCH, slot, true, !half);
        return handles.issue(slot);
    }

    void replay(GpuStream stream, long handle, GpuBuffer tokens, @Nullable GpuBuffer scales) {
        requireInStep();
        int slot;
        try {
            slot = handles.idleSlot(handle);
            takeTokens(slot, tokens, scales);
        } catch (RuntimeException e) {
            throw refuse(stream, e);
        }
        run(stream, Call.REPLAY, slot, true, true);
    }

    void combine(GpuStream stream, long handle, GpuBuffer results, GpuBuffer output, boolean half) {
        requireInStep();
        EpConfig config = layout.config;
        int slot;
        try {
            slot = handles.idleSlot(handle);
            GpuInput input = inputs[slot];
            int elementBytes = config.tokenType().bytes();
            input.staged = !layout.holdsResultsAt(results.address() - start(slot));
            // How many rows arrived only the kernel knows, so it checks the size.
            input.tokenMemoryBytes = input.staged ? results.size() : Long.MAX_VALUE;
            input.tokens = input.staged
                    ? checked(slot, "results", results, results.size() / elementBytes, 1, elementBytes)
                    : results.address();
            input.output = checked(slot, "output", output, input.count, config.hidden(), elementBytes);
        } catch (RuntimeException e) {
            throw refuse(stream, e);
        }
        run(stream, Call.COMBINE, slot, true, !half);
    }

    void receive(GpuStream stream, long handle) {
        requireInStep();
        int slot = handles.pendingSlot(handle);
        run(stream, handles.receiving(slot), slot, false, true);
    }

    GpuReceived received(long handle) {
        return received[handles.slot(handle)];
    }

    void check(GpuStream stream) {
        announceRefusal();
        stream.synchronize();
        context.check();
        KernelFaults.check(complaint.segment(), layout.config);
    }

    @Override
    public void close() {
        announceRefusal();
        new Cleanup().run(gin::close).run(this::free).finish();
    }

    private void free() {
        new Cleanup().run(tables::close).run(complaint::close).finish();
    }

    private void run(GpuStream stream, Call kind, int slot, boolean sends, boolean receives) {
        try {
            launcher.start(stream, kind, slot, inputs[slot]);
            if (sends) {
                schedules.send(kind, inputs[slot]);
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

    private void takeTokens(int slot, GpuBuffer tokens, @Nullable GpuBuffer scales) {
        EpConfig config = layout.config;
        GpuInput input = inputs[slot];
        input.scales = 0;
        if (scales != null) {
            Inputs.checkScalesWanted(config);
            input.scales = checked(slot, "scales", scales, input.count, Fp8.scalesPerRow(config.hidden()), Float.BYTES);
        }
        int elementBytes = scales == null ? config.tokenType().bytes() : 1;
        input.tokens = checked(slot, "tokens", tokens, input.count, config.hidden(), elementBytes);
        input.staged = config.lowLatency() || !allMapped || (config.fp8Dispatch() && scales == null);
    }

    /** Returns the address. */
    private long checked(int slot, String name, GpuBuffer memory, long rows, long elements, int elementBytes) {
        long address = memory.address();
        Inputs.checkSize(name, memory.size(), rows, elements * elementBytes);
        Inputs.checkApart(name, address, rows * elements * elementBytes, start(slot), layout.slotBytes);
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
                launcher.start(refusedOn, Call.DISPATCH, 0, inputs[0]);
                launcher.block(Step.REFUSE).launch();
            } catch (RuntimeException e) {
                broken.addSuppressed(e);
                refusedOn = null;
            }
        }
    }

    private void requireInStep() {
        if (broken != null) {
            throw Members.needsRecovery(broken);
        }
        context.check();
    }
}
