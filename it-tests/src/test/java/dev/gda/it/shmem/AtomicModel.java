package dev.gda.it.shmem;

import dev.gda.shmem.AtomicOp;
import java.util.Map;
import java.util.function.LongBinaryOperator;

/** What each atomic does to a word. */
public final class AtomicModel {
    private static final Map<AtomicOp, LongBinaryOperator> OPS = Map.of(
            AtomicOp.SET, (_, value) -> value,
            AtomicOp.ADD, Long::sum,
            AtomicOp.AND, (old, value) -> old & value,
            AtomicOp.OR, (old, value) -> old | value,
            AtomicOp.XOR, (old, value) -> old ^ value,
            AtomicOp.MIN, Math::min,
            AtomicOp.MAX, Math::max);

    private AtomicModel() {}

    public static long apply(AtomicOp op, long old, long value) {
        return OPS.get(op).applyAsLong(old, value);
    }
}
