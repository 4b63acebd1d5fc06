package dev.gda.ep;

/** An 8-bit float with a sign, 4 exponent bits, 3 fraction bits and no infinity. Thread-safe. */
public enum Fp8Format {
    /** The OCP format, of NVIDIA's GPUs and of AMD's from MI350 on. It reaches 448. */
    E4M3(7, 448, 0x7f),

    /** The format of AMD's MI300. It reaches 240, and has NaN in the place of -0. */
    E4M3_FNUZ(8, 240, 0x80);

    private static final int SIGN = 0x80;
    private static final int DROPPED_BITS = 20;

    private final float largest;
    private final int nan;
    private final float leastNormal;
    private final float subnormalStep;
    private final int biasDifference;

    Fp8Format(int bias, float largest, int nan) {
        this.largest = largest;
        this.nan = nan;
        leastNormal = Math.scalb(1f, 1 - bias);
        subnormalStep = leastNormal / 8;
        biasDifference = (127 - bias) << 3;
    }

    public float largest() {
        return largest;
    }

    /** Rounds to nearest even. Magnitudes past the largest become that. */
    public byte encode(float value) {
        if (Float.isNaN(value)) {
            return (byte) nan;
        }
        float magnitude = Math.min(Math.abs(value), largest);
        int bits = Float.floatToRawIntBits(magnitude);
        int rounded = bits + (1 << (DROPPED_BITS - 1)) - 1 + (bits >>> DROPPED_BITS & 1);
        int code = magnitude < leastNormal
                ? (int) Math.rint(magnitude / subnormalStep)
                : (rounded >>> DROPPED_BITS) - biasDifference;
        int signed = code | (Float.floatToRawIntBits(value) >>> 24 & SIGN);
        return (byte) (signed == nan ? 0 : signed);
    }

    public float decode(byte bits) {
        int code = bits & (SIGN - 1);
        if (code == nan || bits == (byte) nan) {
            return Float.NaN;
        }
        float magnitude =
                code < 8 ? code * subnormalStep : Float.intBitsToFloat((code + biasDifference) << DROPPED_BITS);
        return bits < 0 ? -magnitude : magnitude;
    }
}
