package dev.gda.shmem;

/** How a signal changes its word. Sets are atomic among sets and adds among adds; do not mix them on one word. */
public enum SignalOp {
    SET,
    ADD
}
