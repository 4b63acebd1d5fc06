package dev.gda.shmem;

/** How an atomic update combines a word with a value. */
public enum AtomicOp {
    /** Replaces the word; with a fetch, a swap. */
    SET,
    ADD,
    AND,
    OR,
    XOR
}
