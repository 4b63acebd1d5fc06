package dev.gda.gin;

/** Describes a signal wait for timeouts and stall reports, in a library whose users never see its signals. Any thread calls it. */
@FunctionalInterface
public interface SignalDescriber {
    /** Returns what follows "waiting for": what, from which rank, and the last value seen. */
    String describe(int signal, long value, long target);
}
