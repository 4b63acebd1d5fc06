package dev.gda.shmem;

/** How an atomic update combines a word with a value. */
public enum AtomicOp {
    /** Replaces the word; with a fetch, a swap. */
    SET,
    ADD,
    /** For integers. */
    AND,
    /** For integers. */
    OR,
    /** For integers. */
    XOR,
    /** Integers compare signed; floating-point numbers follow {@link Math#min(double, double)}. */
    MIN,
    /** Integers compare signed; floating-point numbers follow {@link Math#max(double, double)}. */
    MAX
}
