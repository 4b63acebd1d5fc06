package dev.gda.job.control;

import dev.gda.api.failure.Failures;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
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
    record Key(int sender, long channel, long sequence) {
        // Written out, since the generated ones are linked at first use, which slows every start.
        @Override
        public boolean equals(Object other) {
            return other instanceof Key key
                    && sender == key.sender
                    && channel == key.channel
                    && sequence == key.sequence;
        }

        @Override
        public int hashCode() {
            return Objects.hash(sender, channel, sequence);
        }
    }

    static final long REPLIES = 0;

    private final Map<Key, byte[]> messages = new HashMap<>();
    private final Set<Key> expectedReplies = new HashSet<>();
    private long version;

    /** Has a reply kept when it comes, until {@link #forget}. Any other reply is dropped. */
    synchronized void expect(Key reply) {
        expectedReplies.add(reply);
    }

    synchronized void forget(Key key) {
        expectedReplies.remove(key);
        messages.remove(key);
    }

    synchronized void deliver(Key key, byte[] message) {
        if (key.channel() != REPLIES || expectedReplies.remove(key)) {
            messages.put(key, message);
            wakeAll();
        }
    }

    synchronized boolean holds(Key key) {
        return messages.containsKey(key);
    }

    synchronized byte @Nullable [] take(Key key) {
        return messages.remove(key);
    }

    /** Ends all present waits, so that they look at what has changed. */
    synchronized void wakeAll() {
        version++;
        notifyAll();
    }

    synchronized long version() {
        return version;
    }

    /** Waits up to {@code nanos}, unless something has changed since {@link #version} was {@code seen}. */
    @SuppressWarnings("WaitNotInLoop") // the caller loops
    synchronized void awaitChange(long seen, long nanos, String what) {
        try {
            if (version == seen) {
                TimeUnit.NANOSECONDS.timedWait(this, nanos);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw Failures.interrupted(what);
        }
    }
}
