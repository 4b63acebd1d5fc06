package dev.gda.ep;

/** The scale that 128 channels of an FP8 row share. */
public enum ScaleType {
    /** A float: their largest magnitude, at least 1e-4, over the format's largest. */
    FLOAT,

    /** That float, rounded up to a power of two. */
    POWER_OF_TWO,

    /** A byte: 127 plus the exponent of that power. Zeros fill a row's scales up to a multiple of 4 bytes. */
    UE8M0
}
