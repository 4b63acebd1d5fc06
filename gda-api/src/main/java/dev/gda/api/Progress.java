package dev.gda.api;

/**
 * Lets a waiting thread do the work of a device that moves data in software, which saves a wake-up per message. It is
 * only ever a short cut: the device's own thread does the same work when nobody calls. Thread-safe; neither method
 * waits, and both do nothing once the device has closed.
 */
public interface Progress {
    /** Carries out what has arrived, unless another thread is doing so. */
    void poll();

    /**
     * Asks to stop polling and sleep. Returns false while traffic flows, when the caller should poll on; otherwise the
     * device's own thread takes over at once.
     */
    boolean rest();

    /** Tells whether more is likely to arrive within microseconds, so that a caller with a core of its own should keep it. */
    default boolean isBusy() {
        return false;
    }
}
