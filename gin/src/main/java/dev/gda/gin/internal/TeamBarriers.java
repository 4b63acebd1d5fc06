package dev.gda.gin.internal;

import dev.gda.api.Post;
import dev.gda.job.Group;
import dev.gda.job.fabric.Fabric;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/**
 * A context's dissemination barriers. Each has a word per sender, which counts that sender's calls on this rank. With
 * one writer a word, plain puts do, and teams that overlap can take turns on one index.
 */
public final class TeamBarriers {
    private final Fabric fabric;
    private final Group group;
    private final WindowMemory words;
    private final MemorySegment own;
    private final long start;
    private final GinOps ops;
    private final SignalWaits waits;
    private final long[][] sent;
    private final long[][] received;

    public TeamBarriers(Fabric fabric, WindowMemory words, long start, int count, GinOps ops, SignalWaits waits) {
        this.fabric = fabric;
        this.group = fabric.group();
        this.words = words;
        this.own = words.segment();
        this.start = start;
        this.ops = ops;
        this.waits = waits;
        this.sent = new long[count][group.size()];
        this.received = new long[count][group.size()];
    }

    public static long bytes(int count, int ranks) {
        return (long) count * ranks * Long.BYTES;
    }

    /** {@code me} is the caller's place among {@code ranks}. */
    public void await(int[] ranks, int me, int index) {
        int size = ranks.length;
        long limit = fabric.waiter().timeoutNanos();
        for (int distance = 1; distance < size; distance *= 2) {
            int to = ranks[(me + distance) % size];
            int from = ranks[(me - distance + size) % size];
            // Paired with the wait's acquire: what this rank stored, or has learnt from others, goes first.
            VarHandle.releaseFence();
            ops.putValue(
                    to,
                    words.piece(fabric, to),
                    word(index, group.rank()),
                    ++sent[index][to],
                    Long.BYTES,
                    Post.DEFAULT);
            waits.await(
                    own,
                    word(index, from),
                    ++received[index][from],
                    Long.SIZE,
                    limit,
                    SignalWaits.BARRIER,
                    group.jobRank(from));
        }
    }

    private long word(int index, int sender) {
        return start + ((long) index * group.size() + sender) * Long.BYTES;
    }
}
