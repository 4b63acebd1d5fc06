package dev.gda.job.endpoint;

/** How threads share a context's endpoints. */
public enum Threading {
    /** One thread at a time, by agreement. It takes no lock, and yet another thread can take the endpoints over. */
    SERIALIZED,
    /** Any threads, behind one lock that is held for a whole operation, its waits included. */
    LOCKED,
    /** Any threads at once: each queue pair locks for each post. There is no {@link Endpoint#fence}. */
    CONCURRENT
}
