package dev.gda.server.transfer;

import java.util.LinkedHashSet;
import java.util.SequencedSet;

/** Bounds the imports of all a node's connections. Each is known by what recalls it, without waiting. Thread-safe. */
final class ImportLimit {
    private final SequencedSet<Runnable> oldestFirst = new LinkedHashSet<>();
    private final int limit;

    ImportLimit(int limit) {
        this.limit = limit;
    }

    synchronized void add(Runnable recall) {
        oldestFirst.addLast(recall);
        if (oldestFirst.size() > limit) {
            oldestFirst.removeFirst().run();
        }
    }

    synchronized void remove(Runnable recall) {
        oldestFirst.remove(recall);
    }
}
