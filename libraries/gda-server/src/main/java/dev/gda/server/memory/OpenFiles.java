package dev.gda.server.memory;

import dev.gda.server.NodeCounter;
import dev.gda.server.observe.Tally;
import java.util.LinkedHashSet;
import java.util.SequencedSet;

/**
 * Bounds how many of a node's files are open. Each is known by what closes it, at once or when its peers have given
 * back their keys. Thread-safe.
 */
public final class OpenFiles {
    private final SequencedSet<Runnable> oldestFirst = new LinkedHashSet<>();
    private final int limit;
    private final Tally tally;

    /** Those above, and those that wait for their peers. */
    private int closable;

    public OpenFiles(int limit, Tally tally) {
        this.limit = limit;
        this.tally = tally;
    }

    synchronized boolean isFull() {
        return oldestFirst.size() >= limit;
    }

    /** Returns false while too many wait for their peers. */
    boolean makeRoom() {
        keepAtMost(limit - 1);
        synchronized (this) {
            return closable < 2 * limit;
        }
    }

    /** For after a file that was about to close has got back in line. */
    void trim() {
        keepAtMost(limit);
    }

    private void keepAtMost(int files) {
        // Twice, since a file that a local transfer reads gets back in line.
        for (int turn = 0; turn < 2; turn++) {
            Runnable oldest;
            synchronized (this) {
                oldest = oldestFirst.size() > files ? oldestFirst.removeFirst() : () -> {};
            }
            oldest.run();
        }
    }

    synchronized void opened(Runnable file) {
        tally.add(NodeCounter.OPEN_FILES, 1);
        closable++;
        used(file);
    }

    synchronized void used(Runnable file) {
        oldestFirst.addLast(file);
    }

    /** Call it once for each opening, when the file closes or is to stay open for good. */
    synchronized void exempt(Runnable file) {
        closable--;
        oldestFirst.remove(file);
    }

    void closed() {
        tally.add(NodeCounter.OPEN_FILES, -1);
    }
}
