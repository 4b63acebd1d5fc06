package dev.gda.ep.numeric;

/** Conversions between float and bfloat16. */
public final class Bf16 {
    private Bf16() {}

    public static float widen(short bits) {
        return Float.intBitsToFloat(bits << 16);
    }

    /** A NaN must have no payload in its lower half, or rounding could carry it into a number. */
    public static short narrow(float value) {
        int bits = Float.floatToRawIntBits(value);
        return (short) ((bits + 0x7fff + (bits >>> 16 & 1)) >>> 16);
    }

    public static float plainNan(float value) {
        return Float.isNaN(value) ? Float.NaN : value;
    }
}
