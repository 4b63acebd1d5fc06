package dev.gda.ep;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.gda.ep.numeric.Bf16;
import dev.gda.job.fabric.ArrayTypes;
import java.lang.foreign.MemorySegment;

/** The type of a token's elements. Thread-safe. */
public enum TokenType {
    BF16(2),
    FP16(2),
    FLOAT(4);

    private final int bytes;

    TokenType(int bytes) {
        this.bytes = bytes;
    }

    public int bytes() {
        return bytes;
    }

    /** Returns element number {@code index}. */
    public float get(MemorySegment elements, long index) {
        requireElements(elements, "elements");
        return getUnchecked(elements, index);
    }

    /** Sets element number {@code index}, rounding to nearest even. */
    public void set(MemorySegment elements, long index, float value) {
        requireElements(elements, "elements");
        switch (this) {
            case BF16 -> elements.setAtIndex(JAVA_SHORT_UNALIGNED, index, Bf16.narrow(Bf16.plainNan(value)));
            case FP16 -> elements.setAtIndex(JAVA_SHORT_UNALIGNED, index, Float.floatToFloat16(value));
            case FLOAT -> elements.setAtIndex(JAVA_FLOAT_UNALIGNED, index, value);
        }
    }

    void requireElements(MemorySegment elements, String name) {
        ArrayTypes.require(elements, this == FLOAT ? ArrayTypes.Element.FLOAT32 : ArrayTypes.Element.INT16, name, this);
    }

    float getUnchecked(MemorySegment elements, long index) {
        return switch (this) {
            case BF16 -> Bf16.widen(elements.getAtIndex(JAVA_SHORT_UNALIGNED, index));
            case FP16 -> Float.float16ToFloat(elements.getAtIndex(JAVA_SHORT_UNALIGNED, index));
            case FLOAT -> elements.getAtIndex(JAVA_FLOAT_UNALIGNED, index);
        };
    }
}
