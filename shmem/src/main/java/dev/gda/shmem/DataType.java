package dev.gda.shmem;

/** The type of an element in memory, in the host's byte order. Integer arithmetic wraps. */
public enum DataType {
    BYTE(1),
    SHORT(2),
    INT(4),
    LONG(8),
    UNSIGNED_BYTE(1),
    UNSIGNED_SHORT(2),
    UNSIGNED_INT(4),
    UNSIGNED_LONG(8),
    /** IEEE half precision. Each step of a reduction is computed in float and rounded to nearest even. */
    FP16(2),
    /** The upper half of a float. Each step of a reduction is computed in float and rounded to nearest even. */
    BF16(2),
    FLOAT(4),
    DOUBLE(8),
    /** Two floats, the real part first. */
    COMPLEX_FLOAT(8),
    /** Two doubles, the real part first. */
    COMPLEX_DOUBLE(16);

    private final int bytes;

    DataType(int bytes) {
        this.bytes = bytes;
    }

    public int bytes() {
        return bytes;
    }

    public boolean isInteger() {
        return compareTo(UNSIGNED_LONG) <= 0;
    }

    public boolean isUnsigned() {
        return isInteger() && compareTo(UNSIGNED_BYTE) >= 0;
    }
}
