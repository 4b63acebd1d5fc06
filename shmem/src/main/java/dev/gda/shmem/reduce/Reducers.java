package dev.gda.shmem.reduce;

import dev.gda.job.fabric.ArrayTypes;
import dev.gda.job.fabric.ArrayTypes.Element;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** One team's reducers, each made on first use. They have working memory, so they serve one thread at a time. */
@SuppressWarnings("EnumOrdinal")
public final class Reducers {
    private static final int OPS = ReduceOp.values().length;
    private static final int PAIRS = DataType.values().length * OPS;

    private final @Nullable Reducer[] plain = new Reducer[PAIRS];
    private final @Nullable Locations[] located = new Locations[PAIRS];

    public Reducer of(DataType type, ReduceOp op) {
        int index = type.ordinal() * OPS + op.ordinal();
        Reducer reducer = plain[index];
        if (reducer == null) {
            reducer = make(type, op);
            plain[index] = reducer;
        }
        return reducer;
    }

    public Locations withLocation(DataType type, ReduceOp op) {
        int index = type.ordinal() * OPS + op.ordinal();
        Locations reducer = located[index];
        if (reducer == null) {
            reducer = new Locations(type, op);
            located[index] = reducer;
        }
        return reducer;
    }

    /** Refuses a Java array whose type contradicts {@code type}. A bitwise operation gives the same for any. */
    public static void requireType(MemorySegment buffer, String name, DataType type, ReduceOp op) {
        if (!buffer.isNative() && !IntegerLoops.isBitwise(op)) {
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

    private static Reducer make(DataType type, ReduceOp op) {
        boolean complex = type == DataType.COMPLEX_FLOAT || type == DataType.COMPLEX_DOUBLE;
        if ((IntegerLoops.isBitwise(op) && !type.isInteger())
                || (complex && op != ReduceOp.SUM && op != ReduceOp.PROD)) {
            throw new IllegalArgumentException("There is no " + op + " of " + type
                    + ": AND, OR and XOR are for integers, " + "and complex numbers have only SUM and PROD");
        }
        if (complex && op == ReduceOp.SUM) {
            return new TieredReducer(type == DataType.COMPLEX_FLOAT ? DataType.FLOAT : DataType.DOUBLE, op);
        }
        return new TieredReducer(type, op);
    }
}
