package dev.gda.gin;

/** What a barrier says about data. */
public enum BarrierLevel {
    /** Nothing: only that every member has entered. */
    NONE,
    /** The members' earlier puts and signals to this rank on this context are visible, and its own gets have landed. */
    PUT_AND_GET
}
