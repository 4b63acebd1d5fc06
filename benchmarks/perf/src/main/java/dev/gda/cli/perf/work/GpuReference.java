package dev.gda.cli.perf.work;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuProgram;
import dev.gda.gpu.GpuStream;
import dev.gda.gpu.Kernel;
import dev.gda.gpu.PinnedMemory;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.LongConsumer;
import java.util.stream.LongStream;

/**
 * A copy of BF16 data that the host has made or checked. Other calls get the input times a power of two, so kernels can
 * check their results against this in the same stream, and stale data fails. One thread at a time.
 */
public final class GpuReference {
    /** The values of {@link ExpertWork}, and their sums, stay finite when doubled so often. */
    public static final int MOST_DOUBLINGS = 61;

    private static final int THREADS = 1024;

    /** Memory whose size is a multiple of 8. Rows scale with the input, and labels do not. */
    public record Part(GpuBuffer memory, boolean scales) {}

    private final Gpu gpu;
    private final GpuStream stream;
    private final Kernel scale;
    private final Kernel compare;
    private final int blocks;
    private final GpuBuffer copy;
    private final PinnedMemory wrong;

    /** Copies the parts as they are now. {@code program} is scaling.cu, of which so many blocks may run. */
    public GpuReference(Gpu gpu, GpuStream stream, GpuProgram program, int blocks, List<Part> parts) {
        this.gpu = gpu;
        this.stream = stream;
        this.blocks = blocks;
        scale = program.kernel("scale");
        compare = program.kernel("compare");
        copy = gpu.allocate(parts.stream().mapToLong(part -> part.memory.size()).sum());
        wrong = gpu.allocatePinned(Long.BYTES);
        long at = 0;
        for (Part part : parts) {
            stream.copy(copy.slice(at, part.memory.size()), part.memory);
            at += part.memory.size();
        }
        stream.synchronize();
    }

    /** Starts writing the data, doubled so often. */
    public void write(GpuBuffer dest, long doublings) {
        stream.launch(scale, blocks, THREADS, dest, copy, copy.size() / Long.BYTES, doublings);
    }

    /** Returns what starts a comparison of other parts of the same sizes with the data, doubled so often. */
    public LongConsumer comparison(List<Part> parts) {
        long[] numbers = parts.stream()
                .flatMapToLong(part ->
                        LongStream.of(part.memory.address(), part.memory.size() / Long.BYTES, part.scales ? 1 : 0))
                .toArray();
        GpuBuffer table = gpu.allocate((long) numbers.length * Long.BYTES);
        table.copyFrom(MemorySegment.ofArray(numbers));
        return doublings -> stream.launch(compare, blocks, THREADS, table, (long) parts.size(), copy, doublings, wrong);
    }

    /** Waits for the stream, and throws if any comparison has found a difference. */
    public void verify() {
        stream.synchronize();
        if (wrong.segment().get(JAVA_LONG, 0) != 0) {
            throw new IllegalStateException("Wrong data: a result differs from the one that the host has checked");
        }
    }
}
