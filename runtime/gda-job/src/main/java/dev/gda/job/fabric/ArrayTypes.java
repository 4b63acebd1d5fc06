package dev.gda.job.fabric;

import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The one rule on which Java arrays may stand for typed elements. Native memory and {@code byte[]} are raw, and pass. */
public final class ArrayTypes {
    /** What a call takes its elements to be. */
    public enum Element {
        INT8(),
        /** Also the raw bits of 16-bit floats. */
        INT16(short[].class, char[].class),
        INT32(int[].class),
        INT64(long[].class),
        FLOAT32(float[].class),
        FLOAT64(double[].class),
        /** The result of an atomic, which may be a float's bits. */
        BITS32(int[].class, float[].class),
        BITS64(long[].class, double[].class);

        @SuppressWarnings("ImmutableEnumChecker") // never changed
        private final List<Class<?>> carriers;

        Element(Class<?>... carriers) {
            this.carriers = List.of(carriers);
        }
    }

    /** {@code heapBase} would allocate, and hides a read-only segment's array. Each array type has its segment class. */
    private static final Map<Class<?>, Class<?>> ARRAY_OF_SEGMENT = Stream.of(
                    MemorySegment.ofArray(new byte[0]),
                    MemorySegment.ofArray(new short[0]),
                    MemorySegment.ofArray(new char[0]),
                    MemorySegment.ofArray(new int[0]),
                    MemorySegment.ofArray(new long[0]),
                    MemorySegment.ofArray(new float[0]),
                    MemorySegment.ofArray(new double[0]))
            .collect(Collectors.toMap(
                    Object::getClass, empty -> empty.heapBase().orElseThrow().getClass(), (raw, _) -> raw));

    private ArrayTypes() {}

    /**
     * Throws {@link IllegalArgumentException} if {@code segment} wraps an array of another type.
     *
     * @param name what the error calls the segment
     * @param declared what the caller said it holds
     */
    public static void require(MemorySegment segment, Element element, String name, Object declared) {
        Class<?> array = segment.isNative() ? null : ARRAY_OF_SEGMENT.get(segment.getClass());
        if (array != null && array != byte[].class && !element.carriers.contains(array)) {
            throw contradiction(array, element, name, declared);
        }
    }

    private static IllegalArgumentException contradiction(
            Class<?> array, Element element, String name, Object declared) {
        String right =
                element.carriers.isEmpty() ? "" : element.carriers.getFirst().getSimpleName() + ", or ";
        return new IllegalArgumentException(
                name + " wraps a " + array.getSimpleName() + ", but the call takes its elements as " + declared
                        + ". Name the array's type, or pass " + right + "byte[] or native memory for raw bytes.");
    }
}
