package dev.gda.shmem;

/** The least or greatest of the members' values, and the location that came with it. Immutable. */
public record LocatedDouble(double value, long location) {}
