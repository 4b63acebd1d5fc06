package dev.gda.ep;

import dev.gda.job.Group;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;

final class HostLayer implements Layer {
    final ExpertParallel ep;
    private final Map<Long, MemorySegment> outputs = new HashMap<>();

    HostLayer(Group group, EpConfig config) {
        ep = ExpertParallel.open(group, config);
    }

    @Override
    public long dispatch(Batch batch, boolean quantised, boolean half) {
        MemorySegment ids = batch.idMemory();
        MemorySegment weights = batch.weightMemory();
        if (quantised) {
            return half
                    ? ep.sendDispatch(batch.rows(), batch.scales(), ids, weights, batch.count())
                    : ep.dispatch(batch.rows(), batch.scales(), ids, weights, batch.count());
        }
        return half
                ? ep.sendDispatch(batch.tokens(), ids, weights, batch.count())
                : ep.dispatch(batch.tokens(), ids, weights, batch.count());
    }

    @Override
    public void replay(long handle, Batch batch, boolean quantised) {
        if (quantised) {
            ep.replay(handle, batch.rows(), batch.scales());
        } else {
            ep.replay(handle, batch.tokens());
        }
    }

    @Override
    public Object keep(long handle) {
        Routing routing = ep.newRouting();
        ep.keep(handle, routing);
        return routing;
    }

    @Override
    public long replayKept(Object routing, Batch batch, boolean quantised) {
        return quantised
                ? ep.replay((Routing) routing, batch.rows(), batch.scales())
                : ep.replay((Routing) routing, batch.tokens());
    }

    @Override
    public MemorySegment combineWeightGradients(long handle, float[] gradients) {
        MemorySegment output =
                Batch.bytes(4L * ep.config().maxTokens() * ep.config().topK()).fill((byte) 0x55);
        ep.combineWeightGradients(handle, MemorySegment.ofArray(gradients), output);
        return output;
    }

    @Override
    public void receive(long handle) {
        ep.receive(handle);
    }

    @Override
    public Received received(long handle) {
        return ep.received(handle);
    }

    @Override
    public void combine(
            long handle, Results where, Consumer<MemorySegment> experts, MemorySegment weights, boolean half) {
        Received received = ep.received(handle);
        MemorySegment results = switch (where) {
            case OWN_MEMORY -> Batch.bytes(received.combineBuffer().byteSize());
            case COMBINE_BUFFER -> received.combineBuffer();
            case OVER_THE_ROWS -> received.rows();
        };
        experts.accept(results);
        long bytes = (long) received.counts().tokens()
                * ep.config().hidden()
                * ep.config().tokenType().bytes();
        MemorySegment output = Batch.bytes(bytes).fill((byte) 0x55);
        outputs.put(handle, output);
        if (weights != null && half) {
            ep.sendCombine(handle, results, weights, output);
            weights.fill((byte) 0x55);
        } else if (weights != null) {
            ep.combine(handle, results, weights, output);
        } else if (half) {
            ep.sendCombine(handle, results, output);
        } else {
            ep.combine(handle, results, output);
        }
    }

    @Override
    public MemorySegment output(long handle) {
        return outputs.remove(handle);
    }

    @Override
    public AbstractExpertParallel ep() {
        return ep;
    }

    @Override
    public void close() {
        ep.close();
    }
}
