package dev.gda.job.check;

/** How an operation uses the bytes that it names. */
public enum AccessKind {
    WRITE,
    READ,
    /** A read of one aligned word, which may poll what atomics and signals change. */
    WORD_READ,
    /** An atomic that may change its word, or a signal that adds. */
    ATOMIC,
    /** A signal that replaces its word. It may travel as a put, so it excludes no atomic. */
    SIGNAL_SET;

    boolean writes() {
        return this != READ && this != WORD_READ;
    }

    boolean isOnWord() {
        return this != WRITE && this != READ;
    }
}
