package dev.gda.gin.internal;

/** Words a wait for a signal, for a layer on GIN whose users never see its signals. */
@FunctionalInterface
public interface SignalMeaning {
    /** Bound while such a layer creates its context. */
    ScopedValue<SignalMeaning> CREATING = ScopedValue.newInstance();

    /** Returns what follows "waiting for": what, from which rank, and the last value seen. */
    String describe(int signal, long value, long target);
}
