package dev.gda.server.memory;

import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Arenas;
import dev.gda.server.NodeCounter;
import dev.gda.server.observe.Tally;
import java.security.SecureRandom;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * A node's open buffers, and by their ids those that have been described. Thread-safe.
 *
 * @param <B> the buffer
 */
public final class BufferTable<B> {
    private final Map<B, Runnable> open = new ConcurrentHashMap<>();
    private final Map<Long, B> described = new ConcurrentHashMap<>();
    private final SecureRandom random = new SecureRandom();
    private final Tally tally;
    public final long node;

    public BufferTable(long node, Tally tally) {
        this.node = node;
        this.tally = tally;
    }

    public void add(B buffer, Runnable close) {
        open.put(buffer, close);
        tally.add(NodeCounter.BUFFERS, 1);
    }

    public @Nullable B find(long id) {
        return described.get(id);
    }

    public void closeAll() {
        Cleanup cleanup = new Cleanup();
        open.values().forEach(close -> cleanup.run(() -> Arenas.closeEventually(close)));
        cleanup.finish();
    }

    /** Returns a new id, which is not 0. */
    long name(B buffer) {
        long id;
        do {
            id = random.nextLong();
        } while (id == 0 || described.putIfAbsent(id, buffer) != null);
        return id;
    }

    void remove(B buffer, long id) {
        described.remove(id);
        if (open.remove(buffer) != null) {
            tally.add(NodeCounter.BUFFERS, -1);
        }
    }
}
