package dev.gda.ep;

import dev.gda.ep.layout.Chunks;
import dev.gda.ep.layout.CountTable;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuStream;
import dev.gda.job.Group;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;

/** Copies inputs to the GPU, and what arrives back into a {@link Received}. */
final class GpuLayer implements Layer {
    /** One for each rank, made once: the driver would map later ones onto hardware queues that are in use. */
    static List<GpuStream> streams;

    final Gpu gpu = Gpu.open(0);
    final GpuStream stream;
    final GpuExpertParallel ep;
    final GpuBuffer tokens;
    final GpuBuffer scales;
    final GpuBuffer ids;
    final GpuBuffer weights;
    final GpuBuffer[] results = new GpuBuffer[2];
    final GpuBuffer[] outputs = new GpuBuffer[2];
    private final WindowLayout layout;
    private final GpuBuffer gradients;
    private final GpuBuffer gradientSums;
    private final GpuRouting[] routings = new GpuRouting[Rounds.MOST_LAYERS];
    private int kept;

    GpuLayer(Group group, EpConfig config) {
        stream = gpu.adoptStream(streams.get(group.rank()).handle());
        layout = new WindowLayout(config, group.size(), 1, Chunks.of(config, 1, 0, 1));
        long most = config.maxTokens();
        // Odd ranks pass memory that is aligned only to its elements.
        int skew = group.rank() % 2 * config.tokenType().bytes();
        tokens = allocate(most * Math.max(layout.tokenBytes, layout.rowBytes), skew);
        scales = allocate(most * layout.scaleBytes, 0);
        ids = allocate(most * config.topK() * layout.idBytes, 0);
        weights = allocate(most * config.topK() * Float.BYTES, 0);
        for (int slot = 0; slot < 2; slot++) {
            results[slot] = allocate(layout.rowCapacity * layout.tokenBytes, skew * slot);
            outputs[slot] = allocate(most * layout.tokenBytes, skew * slot);
        }
        gradients = allocate(layout.rowCapacity * layout.gradientBytes(), 0);
        gradientSums = allocate(most * layout.gradientBytes(), group.rank() % 2 * Float.BYTES);
        ep = GpuExpertParallel.open(group, config, gpu, 1 + (group.rank() + 1) % 3);
        Arrays.setAll(routings, _ -> ep.newRouting());
        group.barrier();
    }

    void upload(Batch batch, boolean quantised) {
        stream.synchronize();
        tokens.copyFrom(quantised ? batch.rows() : batch.tokens());
        scales.copyFrom(batch.scales());
        ids.copyFrom(batch.idMemory());
        weights.copyFrom(batch.weightMemory());
    }

    @Override
    public long dispatch(Batch batch, boolean quantised, boolean half) {
        upload(batch, quantised);
        if (quantised) {
            return half
                    ? ep.sendDispatch(stream, tokens, scales, ids, weights, batch.count())
                    : ep.dispatch(stream, tokens, scales, ids, weights, batch.count());
        }
        return half
                ? ep.sendDispatch(stream, tokens, ids, weights, batch.count())
                : ep.dispatch(stream, tokens, ids, weights, batch.count());
    }

    @Override
    public void replay(long handle, Batch batch, boolean quantised) {
        upload(batch, quantised);
        if (quantised) {
            ep.replay(stream, handle, tokens, scales);
        } else {
            ep.replay(stream, handle, tokens);
        }
    }

    @Override
    public Object keep(long handle) {
        GpuRouting routing = routings[kept++ % routings.length];
        ep.keep(stream, handle, routing);
        return routing;
    }

    @Override
    public long replayKept(Object routing, Batch batch, boolean quantised) {
        upload(batch, quantised);
        ids.fill((byte) 0);
        weights.fill((byte) 0);
        return quantised
                ? ep.replay(stream, (GpuRouting) routing, tokens, scales)
                : ep.replay(stream, (GpuRouting) routing, tokens);
    }

    @Override
    public MemorySegment combineWeightGradients(long handle, float[] given) {
        stream.synchronize();
        gradients.copyFrom(MemorySegment.ofArray(given));
        gradientSums.fill((byte) 0x55);
        ep.combineWeightGradients(stream, handle, gradients, gradientSums);
        ep.check(stream);
        return download(gradientSums);
    }

    @Override
    public void receive(long handle) {
        ep.receive(stream, handle);
    }

    @Override
    public Received received(long handle) {
        ep.check(stream);
        GpuReceived there = ep.received(handle);
        MemorySegment slot = Arena.ofAuto().allocate(layout.slotBytes, 8);
        CountTable table = new CountTable(layout, slot.asSlice(layout.counts));
        TokenCounts counts = there.readCounts();
        table.set(WindowLayout.COUNT_REQUESTS, counts.requests());
        table.setNetworkBytes(counts.networkBytes());
        table.set(WindowLayout.COUNT_TOKENS, counts.tokens());
        table.set(WindowLayout.COUNT_LOST_TOKENS, counts.lostTokens());
        table.set(WindowLayout.COUNT_NETWORK_ROWS, counts.networkRows());
        for (int i = 0; i < layout.buckets * (layout.ranks + 1); i++) {
            int bucket = i % layout.buckets;
            table.setRowsBefore(bucket, i / layout.buckets, counts.table.rowsBefore(bucket, i / layout.buckets));
        }
        long experts = layout.counts + 4 * WindowLayout.COUNT_EXPERTS;
        download(there.receivedRows(), slot, layout.counts + 4 * WindowLayout.COUNT_RECEIVED);
        download(there.expertTokens(), slot, experts);
        download(there.alignedExpertTokens(), slot, experts + 4L * layout.mostExperts);
        download(
                there.firstRows(), slot, layout.counts + 4 * (layout.firstRowsIndex() + layout.firstBucket(ep.rank())));
        download(there.rowWeights(), slot, layout.rowWeights);
        download(there.rows(), slot, layout.rows);
        download(there.scales(), slot, layout.scales);
        download(there.expertIds(), slot, layout.ids);
        download(there.weights(), slot, layout.weights);
        download(there.sources(), slot, layout.sources);
        download(there.lostChoices(), slot, layout.lost);
        return new Received(layout, slot, ep.rank());
    }

    @Override
    public void combine(
            long handle, Results where, Consumer<MemorySegment> experts, MemorySegment given, boolean half) {
        GpuBuffer buffer = switch (where) {
            case OWN_MEMORY -> results[(int) (handle & 1)];
            case COMBINE_BUFFER -> ep.received(handle).combineBuffer();
            case OVER_THE_ROWS -> ep.received(handle).rows();
        };
        MemorySegment computed = Batch.bytes(buffer.size());
        experts.accept(computed);
        stream.synchronize();
        buffer.copyFrom(computed);
        GpuBuffer output = outputs[(int) (handle & 1)];
        output.fill((byte) 0x55);
        if (given != null) {
            weights.copyFrom(given);
        }
        if (given != null && half) {
            ep.sendCombine(stream, handle, buffer, weights, output);
        } else if (given != null) {
            ep.combine(stream, handle, buffer, weights, output);
        } else if (half) {
            ep.sendCombine(stream, handle, buffer, output);
        } else {
            ep.combine(stream, handle, buffer, output);
        }
    }

    @Override
    public MemorySegment output(long handle) {
        ep.check(stream);
        return download(outputs[(int) (handle & 1)]);
    }

    @Override
    public AbstractExpertParallel ep() {
        return ep;
    }

    @Override
    public void close() {
        try (gpu) {
            ep.close();
        }
    }

    static MemorySegment download(GpuBuffer buffer) {
        MemorySegment copy = Batch.bytes(buffer.size());
        buffer.copyTo(copy);
        return copy;
    }

    private static void download(GpuBuffer buffer, MemorySegment slot, long offset) {
        buffer.copyTo(slot.asSlice(offset, buffer.size()));
    }

    private GpuBuffer allocate(long bytes, int skew) {
        return gpu.allocate(bytes + skew).slice(skew, bytes);
    }
}
