package dev.gda.ring;

import dev.gda.api.GpuMemory;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/**
 * The least that a queue pair must hold. A back end rounds up as its family demands. Immutable.
 *
 * @param requests the most send WQEs outstanding; their completion queue needs more entries, unless it is collapsed
 * @param inlineBytes the most inline bytes in one WQE
 * @param sendEntries the send ring's least depth, with the family's reserve
 * @param receives the most receives posted; their ring and their completion queue both need more entries than this
 * @param forKernels whether GPU kernels will ring the doorbell, which should then be no other queue pair's
 * @param gpuRings where the send ring and its completions should lie, if not in host memory
 */
public record RingSizes(
        int requests,
        int inlineBytes,
        int sendEntries,
        int receives,
        boolean forKernels,
        @Nullable LongFunction<GpuMemory> gpuRings) {
    /** Sizes rings for the CPU. */
    public RingSizes(int requests, int inlineBytes, int sendEntries, int receives) {
        this(requests, inlineBytes, sendEntries, receives, false, null);
    }
}
