package dev.gda.api;

import java.util.Set;

/** What peers may do to a region. With none of these, the region serves only as the local side of a transfer. */
public enum Access {
    READ,
    WRITE,
    ATOMIC,
    /**
     * Their writes may overtake earlier ones, which is faster on some PCIe trees. It is for data alone, so it cannot go
     * with {@link #ATOMIC}: register the memory once more for signals, which then still land after the data.
     */
    RELAXED;

    public static final Set<Access> ALL = Set.of(READ, WRITE, ATOMIC);
    public static final Set<Access> NONE = Set.of();
}
