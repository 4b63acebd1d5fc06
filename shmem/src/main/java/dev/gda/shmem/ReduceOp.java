package dev.gda.shmem;

/** How a reduction combines elements. */
public enum ReduceOp {
    SUM,
    PROD,
    /** Not for complex types. Floating-point types follow {@link Math#min(double, double)}. */
    MIN,
    /** Not for complex types. Floating-point types follow {@link Math#max(double, double)}. */
    MAX,
    /** For integer types. */
    AND,
    /** For integer types. */
    OR,
    /** For integer types. */
    XOR
}
