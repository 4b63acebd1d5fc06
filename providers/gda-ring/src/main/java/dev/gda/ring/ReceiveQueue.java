package dev.gda.ring;

/** One family's receive ring with its completions. Receives complete in the order in which they were posted. */
public interface ReceiveQueue {
    /** Writes a receive entry, for which there is room. The NIC learns of it at {@link #announce}. */
    void post(long address, int key, int bytes);

    /** Consumes the next completion into {@code arrival}, or returns false if there is none. */
    boolean poll(Arrival arrival);

    /** Tells the NIC of the completions consumed, and then of the receives posted, so that theirs find room. */
    void announce();
}
