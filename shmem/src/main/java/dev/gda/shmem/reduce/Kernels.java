package dev.gda.shmem.reduce;

import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import java.io.IOException;
import java.io.InputStream;
import java.lang.constant.ConstantDescs;
import java.lang.invoke.MethodHandles;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReferenceArray;

/**
 * Makes a kernel for each type and operation. The JIT makes good code only where those two are constants, so rather
 * than write a hundred loops, this loads one class again for each pair, as a hidden class with the pair as its data.
 */
public final class Kernels {
    private static final int OPS = ReduceOp.values().length;
    private static final AtomicReferenceArray<Kernel> MADE = new AtomicReferenceArray<>(DataType.values().length * OPS);
    private static final boolean HAS_VECTORS = ModuleLayer.boot()
            .findModule("jdk.incubator.vector")
            .filter(Kernels.class.getModule()::canRead)
            .isPresent();

    private Kernels() {}

    @SuppressWarnings("EnumOrdinal")
    public static Kernel of(DataType type, ReduceOp op) {
        int index = type.ordinal() * OPS + op.ordinal();
        Kernel kernel = MADE.get(index);
        if (kernel == null) {
            kernel = make(type, op, HAS_VECTORS);
            MADE.set(index, kernel);
        }
        return kernel;
    }

    static Kernel make(DataType type, ReduceOp op, boolean withVectors) {
        boolean complex = type == DataType.COMPLEX_FLOAT || type == DataType.COMPLEX_DOUBLE;
        boolean bitwise = op == ReduceOp.AND || op == ReduceOp.OR || op == ReduceOp.XOR;
        if ((bitwise && !type.isInteger()) || (complex && op != ReduceOp.SUM && op != ReduceOp.PROD)) {
            throw new IllegalArgumentException("There is no " + op + " of " + type
                    + ": AND, OR and XOR are for integers, " + "and complex numbers have only SUM and PROD");
        }
        if (complex && op == ReduceOp.SUM) {
            return make(type == DataType.COMPLEX_FLOAT ? DataType.FLOAT : DataType.DOUBLE, op, withVectors);
        }
        Kernel scalar = specialise("ScalarKernel", List.of(type, op));
        return withVectors && !complex && type != DataType.FP16
                ? specialise("VectorKernel", List.of(type, op, scalar))
                : scalar;
    }

    /** Returns one of the constants of the hidden class that {@code lookup} belongs to. */
    static <T> T constant(MethodHandles.Lookup lookup, Class<T> type, int index) {
        try {
            return Objects.requireNonNull(MethodHandles.classDataAt(lookup, ConstantDescs.DEFAULT_NAME, type, index));
        } catch (IllegalAccessException e) {
            throw new LinkageError(e.toString(), e);
        }
    }

    private static Kernel specialise(String template, List<?> constants) {
        try (InputStream code =
                Objects.requireNonNull(Kernels.class.getResourceAsStream(template + ".class"), template)) {
            Class<?> made = MethodHandles.lookup()
                    .defineHiddenClassWithClassData(code.readAllBytes(), constants, true)
                    .lookupClass();
            return made.asSubclass(Kernel.class).getDeclaredConstructor().newInstance();
        } catch (IOException | ReflectiveOperationException e) {
            throw new LinkageError("Cannot load " + template + ": " + e, e);
        }
    }
}
