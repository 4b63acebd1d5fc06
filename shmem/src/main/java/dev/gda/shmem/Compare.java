package dev.gda.shmem;

/** How a word is compared with a value: the word is on the left. */
public enum Compare {
    EQ,
    NE,
    GT,
    GE,
    LT,
    LE;

    /** Takes the result of a three-way comparison. */
    boolean holds(int order) {
        // Comparisons, unlike a switch, fold away when this is a constant.
        if (order == 0) {
            return this == EQ || this == GE || this == LE;
        }
        return this == NE || (order > 0 ? this == GT || this == GE : this == LT || this == LE);
    }
}
