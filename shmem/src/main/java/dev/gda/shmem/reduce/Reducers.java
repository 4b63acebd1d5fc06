package dev.gda.shmem.reduce;

import dev.gda.job.fabric.ArrayTypes;
import dev.gda.job.fabric.ArrayTypes.Element;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.util.List;
import java.util.concurrent.atomic.AtomicReferenceArray;

/**
 * Makes a reducer for each type and operation. The JIT makes good code only where those two are constants, so rather
 * than write a hundred loops, this loads one class again for each pair, as a hidden class with the pair as its data.
 */
public final class Reducers {
    private static final int OPS = ReduceOp.values().length;
    private static final AtomicReferenceArray<Reducer> MADE =
            new AtomicReferenceArray<>(DataType.values().length * OPS);
    private static final boolean HAS_VECTORS = ModuleLayer.boot()
            .findModule("jdk.incubator.vector")
            .filter(Reducers.class.getModule()::canRead)
            .isPresent();

    private Reducers() {}

    @SuppressWarnings("EnumOrdinal")
    public static Reducer of(DataType type, ReduceOp op) {
        int index = type.ordinal() * OPS + op.ordinal();
        Reducer reducer = MADE.get(index);
        if (reducer == null) {
            reducer = make(type, op, HAS_VECTORS);
            MADE.set(index, reducer);
        }
        return reducer;
    }

    /** Refuses a Java array whose type contradicts {@code type}. A bitwise operation gives the same for any. */
    public static void requireType(MemorySegment buffer, String name, DataType type, ReduceOp op) {
        if (!buffer.isNative() && !isBitwise(op)) {
            ArrayTypes.require(buffer, elementOf(type), name, type);
        }
    }

    private static Element elementOf(DataType type) {
        return switch (type) {
            case BYTE, UNSIGNED_BYTE -> Element.INT8;
            case SHORT, UNSIGNED_SHORT, FP16, BF16 -> Element.INT16;
            case INT, UNSIGNED_INT -> Element.INT32;
            case LONG, UNSIGNED_LONG -> Element.INT64;
            case FLOAT, COMPLEX_FLOAT -> Element.FLOAT32;
            case DOUBLE, COMPLEX_DOUBLE -> Element.FLOAT64;
        };
    }

    private static boolean isBitwise(ReduceOp op) {
        return op == ReduceOp.AND || op == ReduceOp.OR || op == ReduceOp.XOR;
    }

    static Reducer make(DataType type, ReduceOp op, boolean withVectors) {
        boolean complex = type == DataType.COMPLEX_FLOAT || type == DataType.COMPLEX_DOUBLE;
        if ((isBitwise(op) && !type.isInteger()) || (complex && op != ReduceOp.SUM && op != ReduceOp.PROD)) {
            throw new IllegalArgumentException("There is no " + op + " of " + type
                    + ": AND, OR and XOR are for integers, " + "and complex numbers have only SUM and PROD");
        }
        if (complex && op == ReduceOp.SUM) {
            return make(type == DataType.COMPLEX_FLOAT ? DataType.FLOAT : DataType.DOUBLE, op, withVectors);
        }
        Reducer scalar = specialise("ScalarReducer", List.of(type, op));
        return withVectors && !complex && type != DataType.FP16
                ? specialise("VectorReducer", List.of(type, op, scalar))
                : scalar;
    }

    private static Reducer specialise(String template, List<?> constants) {
        try {
            Class<?> made = ClassData.define(MethodHandles.lookup(), template, constants);
            return made.asSubclass(Reducer.class).getDeclaredConstructor().newInstance();
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("Cannot load " + template + ": " + e, e);
        }
    }
}
