package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.gpu.KernelArgument;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Turns the arguments of a launch into the driver's array of pointers. */
public final class KernelParameters {
    // Where the driver cannot say what a kernel takes, it must at least find memory behind whatever it reads.
    private static final int SPARE_POINTERS = 256;
    private static final int SPARE_BYTES = 4096;

    private KernelParameters() {}

    /** {@code sizes} are those of the parameters, where the driver tells them. */
    public static MemorySegment pack(Arena arena, String kernel, @Nullable List<Long> sizes, Object[] arguments) {
        if (sizes != null && sizes.size() != arguments.length) {
            throw new IllegalArgumentException(
                    kernel + " takes " + sizes.size() + " arguments, not " + arguments.length);
        }
        int count = arguments.length + (sizes == null ? SPARE_POINTERS : 0);
        MemorySegment pointers = arena.allocate(ADDRESS, Math.max(1, count));
        MemorySegment spare = sizes == null ? arena.allocate(SPARE_BYTES) : MemorySegment.NULL;
        for (int index = 0; index < count; index++) {
            MemorySegment value = index < arguments.length ? bytesOf(arena, kernel, index, arguments[index]) : spare;
            if (sizes != null && sizes.get(index) != value.byteSize()) {
                throw new IllegalArgumentException("Parameter " + index + " of " + kernel + " has " + sizes.get(index)
                        + " bytes, and a " + arguments[index].getClass().getSimpleName() + " has " + value.byteSize()
                        + (arguments[index] instanceof KernelArgument
                                ? ". If the types are right, the kernel was compiled for another layout version: compile it with the headers that 'gda include' names."
                                : ""));
            }
            boolean padded = sizes == null && index < arguments.length;
            pointers.setAtIndex(
                    ADDRESS,
                    index,
                    padded ? arena.allocate(value.byteSize() + SPARE_BYTES, 16).copyFrom(value) : value);
        }
        return pointers;
    }

    private static MemorySegment bytesOf(Arena arena, String kernel, int index, Object argument) {
        return switch (argument) {
            case Integer value -> arena.allocateFrom(JAVA_INT, value);
            case Long value -> arena.allocateFrom(JAVA_LONG, value);
            case Float value -> arena.allocateFrom(JAVA_FLOAT, value);
            case Double value -> arena.allocateFrom(JAVA_DOUBLE, value);
            case KernelArgument value -> arena.allocateFrom(JAVA_LONG, value.words());
            case null, default ->
                throw new IllegalArgumentException("Argument " + index + " of " + kernel + " is " + argument
                        + ". Pass an int, long, float or double, or a GpuBuffer, PinnedMemory, window or context.");
        };
    }
}
