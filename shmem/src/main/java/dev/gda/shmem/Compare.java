package dev.gda.shmem;

/** How a word is compared with a value: the word is on the left. */
public enum Compare {
    EQ,
    NE,
    GT,
    GE,
    LT,
    LE
}
