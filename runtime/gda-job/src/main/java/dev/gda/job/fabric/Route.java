package dev.gda.job.fabric;

/**
 * How to reach one peer. Where data and atomics go different ways nothing orders them, so the caller completes the one
 * before it starts the other.
 *
 * @param data the rail of puts and gets
 * @param atomics the rail of atomics
 * @param mapped whether the peer's shared memory may be read and written directly instead
 * @param cpuAtomics whether atomics may be applied directly to that mapping too
 */
public record Route(Rail data, Rail atomics, boolean mapped, boolean cpuAtomics) {}
