package dev.gda.ep.numeric;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** The results that add up to one token's output, in order. */
public final class SumTerms {
    public final MemorySegment[] memory;
    public final long[] offsets;
    public final float[] weights;
    public int count;
    private final int[] orders;

    public SumTerms(int most) {
        memory = new MemorySegment[most];
        Arrays.fill(memory, MemorySegment.NULL);
        offsets = new long[most];
        weights = new float[most];
        orders = new int[most];
    }

    int capacity() {
        return orders.length;
    }

    public void clear() {
        count = 0;
    }

    /** Adds a row after those of a lower or equal {@code order}. */
    public void add(int order, MemorySegment rows, long offset, float weight) {
        int at = count++;
        for (; at > 0 && orders[at - 1] > order; at--) {
            orders[at] = orders[at - 1];
            memory[at] = memory[at - 1];
            offsets[at] = offsets[at - 1];
            weights[at] = weights[at - 1];
        }
        orders[at] = order;
        memory[at] = rows;
        offsets[at] = offset;
        weights[at] = Bf16.plainNan(weight);
    }
}
