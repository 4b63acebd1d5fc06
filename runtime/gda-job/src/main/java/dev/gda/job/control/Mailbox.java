package dev.gda.job.control;

import dev.gda.api.failure.Failures;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Control messages that have arrived and not been taken. Thread-safe. */
final class Mailbox {
    /**
     * Names one message.
     *
     * @param sender the sender's rank
     * @param channel the group, or {@link #REPLIES}
     * @param sequence counts within the channel
     */
    record Key(int sender, long channel, long sequence) {}

    static final long REPLIES = 0;

    private final Map<Key, byte[]> letters = new HashMap<>();
    private long stirs;

    synchronized void deliver(Key key, byte[] message) {
        letters.put(key, message);
        notifyAll();
    }

    synchronized boolean holds(Key key) {
        return letters.containsKey(key);
    }

    /** Ends all present waits early, so that they look at what else has changed. */
    synchronized void stir() {
        stirs++;
        notifyAll();
    }

    synchronized long stirs() {
        return stirs;
    }

    /** Takes the message, waiting for it up to {@code nanos} or until there have been more than {@code seen} stirs. */
    synchronized byte @Nullable [] take(Key key, long seen, long nanos, String what) {
        long start = System.nanoTime();
        long left = nanos;
        try {
            while (!letters.containsKey(key) && stirs == seen && left > 0) {
                TimeUnit.NANOSECONDS.timedWait(this, left);
                left = nanos - (System.nanoTime() - start);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw Failures.interrupted(what);
        }
        return letters.remove(key);
    }
}
