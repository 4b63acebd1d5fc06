package dev.gda.ep;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import dev.gda.job.fabric.ArrayTypes;
import java.lang.foreign.MemorySegment;

/**
 * Rows in FP8. Each {@link #BLOCK} channels share a scale, and an element's value is its byte's times that scale. Where
 * no format is named, it is {@link Fp8Format#E4M3} with {@link ScaleType#FLOAT}. Scales are row-major. Thread-safe.
 */
public final class Fp8 {
    /** The channels that share a scale. A row's last block may be shorter. */
    public static final int BLOCK = 128;

    private static final float LEAST_MAGNITUDE = 1e-4f;
    private static final int FRACTION_BITS = 23;
    private static final int FRACTION = (1 << FRACTION_BITS) - 1;

    private Fp8() {}

    /** Returns how many scales a row of {@code hidden} channels has. */
    public static int scalesPerRow(int hidden) {
        return Math.ceilDiv(hidden, BLOCK);
    }

    /** Returns the bytes of those scales. */
    public static int scaleBytes(int hidden, ScaleType type) {
        int scales = scalesPerRow(hidden);
        return Float.BYTES * (type == ScaleType.UE8M0 ? Math.ceilDiv(scales, Float.BYTES) : scales);
    }

    /** Rounds to nearest even. Magnitudes past 448 become 448. */
    public static byte encode(float value) {
        return Fp8Format.E4M3.encode(value);
    }

    public static float decode(byte bits) {
        return Fp8Format.E4M3.decode(bits);
    }

    /** Returns one element of quantised rows, with its scale applied. */
    public static float get(MemorySegment values, MemorySegment scales, int hidden, long row, int channel) {
        requireElements(values, scales, ScaleType.FLOAT);
        return decode(values.get(JAVA_BYTE, row * hidden + channel))
                * scales.getAtIndex(JAVA_FLOAT_UNALIGNED, row * scalesPerRow(hidden) + channel / BLOCK);
    }

    /** Quantises rows as dispatch does: a block's scale is its largest magnitude, at least 1e-4, over 448. */
    public static void quantize(
            MemorySegment values, MemorySegment scales, MemorySegment source, TokenType type, int hidden, int rows) {
        quantize(values, scales, source, type, hidden, rows, Fp8Format.E4M3, ScaleType.FLOAT);
    }

    /** Quantises rows as a dispatch with this format and these scales does. */
    public static void quantize(
            MemorySegment values,
            MemorySegment scales,
            MemorySegment source,
            TokenType type,
            int hidden,
            int rows,
            Fp8Format format,
            ScaleType scaleType) {
        requireElements(values, scales, scaleType);
        type.requireElements(source, "source");
        int scaleBytes = scaleBytes(hidden, scaleType);
        for (long row = 0; row < rows; row++) {
            scales.set(JAVA_FLOAT_UNALIGNED, (row + 1) * scaleBytes - Float.BYTES, 0);
            for (int block = 0; block * BLOCK < hidden; block++) {
                long first = row * hidden + (long) block * BLOCK;
                long end = Math.min(first + BLOCK, (row + 1) * hidden);
                float largest = largestMagnitude(source, type, first, end);
                float scale = largest / format.largest();
                float factor = format.largest() / largest;
                if (scaleType != ScaleType.FLOAT) {
                    scale = Float.intBitsToFloat((Float.floatToRawIntBits(scale) + FRACTION) & ~FRACTION);
                    factor = 1 / scale;
                }
                for (long i = first; i < end; i++) {
                    values.set(JAVA_BYTE, i, format.encode(type.getUnchecked(source, i) * factor));
                }
                if (scaleType == ScaleType.UE8M0) {
                    int exponent = Float.floatToRawIntBits(scale) >>> FRACTION_BITS;
                    scales.set(JAVA_BYTE, row * scaleBytes + block, (byte) exponent);
                } else {
                    scales.set(JAVA_FLOAT_UNALIGNED, row * scaleBytes + (long) block * Float.BYTES, scale);
                }
            }
        }
    }

    private static void requireElements(MemorySegment values, MemorySegment scales, ScaleType type) {
        ArrayTypes.require(values, ArrayTypes.Element.INT8, "values", "FP8");
        if (type == ScaleType.UE8M0) {
            ArrayTypes.require(scales, ArrayTypes.Element.INT8, "scales", type);
        } else {
            ArrayTypes.require(scales, ArrayTypes.Element.FLOAT32, "scales", "floats");
        }
    }

    private static float largestMagnitude(MemorySegment source, TokenType type, long first, long end) {
        float largest = LEAST_MAGNITUDE;
        for (long i = first; i < end; i++) {
            float magnitude = Math.abs(type.getUnchecked(source, i));
            largest = magnitude > largest ? magnitude : largest; // a NaN spoils only itself
        }
        return largest;
    }
}
