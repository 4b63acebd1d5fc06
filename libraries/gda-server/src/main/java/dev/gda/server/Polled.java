package dev.gda.server;

import java.util.concurrent.atomic.AtomicBoolean;

/** A queue pair as its {@link Poller} sees it. */
abstract class Polled {
    /** Whether the poller has it on its list, or on the way there. */
    final AtomicBoolean listed = new AtomicBoolean();

    /** Hands over what is ready without waiting, and returns how much that was. */
    abstract int step();

    /** Tells whether posts have yet to end. */
    abstract boolean isExpecting();

    /** Tells whether messages may come, which nothing announces. */
    boolean isListening() {
        return false;
    }

    /** Closes the queue pair, and ends all its posts. */
    abstract void close();
}
