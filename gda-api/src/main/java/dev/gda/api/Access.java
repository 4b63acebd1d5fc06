package dev.gda.api;

import java.util.Set;

/** What peers may do to a region. With none of these, the region serves only as the local side of a transfer. */
public enum Access {
    READ,
    WRITE,
    ATOMIC;

    public static final Set<Access> ALL = Set.of(READ, WRITE, ATOMIC);
    public static final Set<Access> NONE = Set.of();
}
