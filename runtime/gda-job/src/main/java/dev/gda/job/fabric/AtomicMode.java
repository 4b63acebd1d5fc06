package dev.gda.job.fabric;

/** The one atomicity domain that all ranks agree on. */
public enum AtomicMode {
    /** Every device's atomics are atomic against the target's CPUs. */
    CPU,
    /** All atomics reach a target through its own NIC: those of its neighbours, and its own, too. */
    ONE_NIC,
    /** Atomics from the network are messages, which the target's proxy applies with the CPU. */
    EMULATED
}
