package dev.gda.server.poll;

import java.util.concurrent.atomic.AtomicBoolean;

/** A queue pair as its poller sees it. */
public abstract class Polled {
    /** Whether the poller has it on its list, or on the way there. */
    final AtomicBoolean listed = new AtomicBoolean();

    /** Hands over what is ready without waiting, and returns how much that was. */
    public abstract int step();

    /** Tells whether posts have yet to end. */
    public abstract boolean isExpecting();

    /** Tells whether messages may come, which nothing announces. */
    public boolean isListening() {
        return false;
    }

    /** See {@link dev.gda.api.Progress#rest}: one long transfer in software is traffic, though nothing completes. */
    boolean rest() {
        return true;
    }

    /** Closes the queue pair, and ends all its posts. */
    public abstract void close();
}
