package dev.gda.ep;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import dev.gda.job.fabric.ArrayTypes;
import java.lang.foreign.MemorySegment;

/**
 * FP8 E4M3: a sign, 4 exponent bits and 3 fraction bits, with no infinity and 448 as the largest value. Each {@link
 * #BLOCK} channels of a row share a float scale, and an element's value is its byte's times that scale. Thread-safe.
 */
public final class Fp8 {
    /** The channels that share a scale. A row's last block may be shorter. */
    public static final int BLOCK = 128;

    private static final float LARGEST = 448;
    private static final float LEAST_MAGNITUDE = 1e-4f;
    private static final float LEAST_NORMAL = 0x1p-6f;
    private static final float SUBNORMAL_STEP = 0x1p-9f;
    private static final int SIGN = 0x80;
    private static final int NAN = 0x7f;
    private static final int DROPPED_BITS = 20;
    private static final int BIAS_DIFFERENCE = (127 - 7) << 3;

    private Fp8() {}

    /** Returns how many scales a row of {@code hidden} channels has. */
    public static int scalesPerRow(int hidden) {
        return Math.ceilDiv(hidden, BLOCK);
    }

    /** Rounds to nearest even. Magnitudes past 448 become 448. */
    public static byte encode(float value) {
        if (Float.isNaN(value)) {
            return NAN;
        }
        float magnitude = Math.min(Math.abs(value), LARGEST);
        int bits = Float.floatToRawIntBits(magnitude);
        int rounded = bits + (1 << (DROPPED_BITS - 1)) - 1 + (bits >>> DROPPED_BITS & 1);
        int code = magnitude < LEAST_NORMAL
                ? (int) Math.rint(magnitude / SUBNORMAL_STEP)
                : (rounded >>> DROPPED_BITS) - BIAS_DIFFERENCE;
        return (byte) (code | (Float.floatToRawIntBits(value) >>> 24 & SIGN));
    }

    public static float decode(byte bits) {
        int code = bits & NAN;
        if (code == NAN) {
            return Float.NaN;
        }
        float magnitude =
                code < 8 ? code * SUBNORMAL_STEP : Float.intBitsToFloat((code + BIAS_DIFFERENCE) << DROPPED_BITS);
        return bits < 0 ? -magnitude : magnitude;
    }

    /** Returns one element of quantised rows, with its scale applied. */
    public static float get(MemorySegment values, MemorySegment scales, int hidden, long row, int channel) {
        requireElements(values, scales);
        return decode(values.get(JAVA_BYTE, row * hidden + channel))
                * scales.getAtIndex(JAVA_FLOAT_UNALIGNED, row * scalesPerRow(hidden) + channel / BLOCK);
    }

    /** Quantises rows as dispatch does: a block's scale is its largest magnitude, at least 1e-4, over 448. */
    public static void quantize(
            MemorySegment values, MemorySegment scales, MemorySegment source, TokenType type, int hidden, int rows) {
        requireElements(values, scales);
        type.requireElements(source, "source");
        long scaleIndex = 0;
        for (long row = 0; row < rows; row++) {
            long rowEnd = (row + 1) * hidden;
            for (long first = row * hidden; first < rowEnd; first += BLOCK) {
                int length = (int) Math.min(BLOCK, rowEnd - first);
                scales.setAtIndex(
                        JAVA_FLOAT_UNALIGNED, scaleIndex++, quantizeBlock(values, source, type, first, length));
            }
        }
    }

    private static void requireElements(MemorySegment values, MemorySegment scales) {
        ArrayTypes.require(values, ArrayTypes.Element.INT8, "values", "FP8");
        ArrayTypes.require(scales, ArrayTypes.Element.FLOAT32, "scales", "floats");
    }

    private static float quantizeBlock(
            MemorySegment values, MemorySegment source, TokenType type, long first, int length) {
        float largest = LEAST_MAGNITUDE;
        for (int i = 0; i < length; i++) {
            float magnitude = Math.abs(type.getUnchecked(source, first + i));
            largest = magnitude > largest ? magnitude : largest; // a NaN spoils only itself
        }
        float factor = LARGEST / largest;
        for (int i = 0; i < length; i++) {
            values.set(JAVA_BYTE, first + i, encode(type.getUnchecked(source, first + i) * factor));
        }
        return largest / LARGEST;
    }
}
