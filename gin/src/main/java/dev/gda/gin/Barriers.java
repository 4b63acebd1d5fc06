package dev.gda.gin;

import dev.gda.api.Post;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/**
 * A context's dissemination barriers. Each has a word per sender, which counts that sender's calls on this rank. With
 * one writer a word, plain puts do, and teams that overlap can take turns on one index.
 */
final class Barriers {
    private final Gin gin;
    private final Window words;
    private final MemorySegment own;
    private final long start;
    private final Operations operations;
    private final Waits waits;
    private final long[][] sent;
    private final long[][] received;

    Barriers(Gin gin, Window words, long start, int count, Operations operations, Waits waits) {
        this.gin = gin;
        this.words = words;
        this.own = words.segment();
        this.start = start;
        this.operations = operations;
        this.waits = waits;
        this.sent = new long[count][gin.size()];
        this.received = new long[count][gin.size()];
    }

    static long bytes(int count, int ranks) {
        return (long) count * ranks * Long.BYTES;
    }

    void meet(GinTeam team, int index) {
        int size = team.size();
        long limit = gin.fabric.waiter().timeoutNanos();
        for (int distance = 1; distance < size; distance *= 2) {
            int to = team.peer((team.rank() + distance) % size);
            int from = team.peer((team.rank() - distance + size) % size);
            // Paired with the wait's acquire: what this rank stored, or has learnt from others, goes first.
            VarHandle.releaseFence();
            operations.putValue(
                    to, words.piece(gin, to), word(index, gin.rank()), ++sent[index][to], Long.BYTES, Post.DEFAULT);
            waits.await(
                    own,
                    word(index, from),
                    ++received[index][from],
                    Long.SIZE,
                    limit,
                    "the barrier count of rank",
                    gin.group().jobRank(from));
        }
    }

    private long word(int index, int sender) {
        return start + ((long) index * gin.size() + sender) * Long.BYTES;
    }
}
