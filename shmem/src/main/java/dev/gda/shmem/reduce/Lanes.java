package dev.gda.shmem.reduce;

import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorSpecies;

/** The Vector API's names for types and operations. */
final class Lanes {
    private Lanes() {}

    /** The lane type is erased, so that one loop serves all of them. */
    @SuppressWarnings("unchecked")
    static VectorSpecies<Number> species(DataType type) {
        Class<?> lane = switch (type) {
            case BYTE, UNSIGNED_BYTE -> byte.class;
            case SHORT, UNSIGNED_SHORT -> short.class;
            case INT, UNSIGNED_INT, BF16 -> int.class;
            case LONG, UNSIGNED_LONG -> long.class;
            case FLOAT -> float.class;
            case DOUBLE -> double.class;
            case FP16, COMPLEX_FLOAT, COMPLEX_DOUBLE -> throw new IllegalArgumentException(type + " has no lanes");
        };
        return (VectorSpecies<Number>) VectorSpecies.ofPreferred(lane);
    }

    static VectorOperators.Binary operator(DataType type, ReduceOp op) {
        return switch (op) {
            case SUM -> VectorOperators.ADD;
            case PROD -> VectorOperators.MUL;
            case MIN -> type.isUnsigned() ? VectorOperators.UMIN : VectorOperators.MIN;
            case MAX -> type.isUnsigned() ? VectorOperators.UMAX : VectorOperators.MAX;
            case AND -> VectorOperators.AND;
            case OR -> VectorOperators.OR;
            case XOR -> VectorOperators.XOR;
        };
    }
}
