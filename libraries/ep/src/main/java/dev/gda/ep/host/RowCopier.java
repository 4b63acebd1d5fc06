package dev.gda.ep.host;

import dev.gda.api.os.Memmove;
import dev.gda.ep.numeric.RowSums;
import dev.gda.ep.numeric.VectorCopy;
import java.lang.foreign.MemorySegment;

/**
 * Copies a row to several places. A vector loop that loads once for two places is a third faster than libc on some
 * processors. On others libc wins, as it writes lines without fetching them, and so it does until the JIT has optimised
 * the loop. So the two race for a few rows, ever more rarely. One thread at a time.
 */
final class RowCopier {
    static final long PAIRS_BEFORE_RACE = 4096;

    private static final long SHORTEST_ROW = 4 << 10;
    private static final int HEATS = 31;

    /** The JIT needs about ten races. */
    private static final long FIRST_PAUSE = 128;

    private final long bytes;
    private final boolean races;
    private boolean byVectors;
    private long pause = FIRST_PAUSE;

    /** How many pairs of copies come before the next race, or negated, how many it has had. */
    private long untilRace = PAIRS_BEFORE_RACE;

    private long libcNanos;
    private int vectorWins;

    RowCopier(long bytes) {
        this.bytes = bytes;
        races = RowSums.HAS_VECTOR_API && bytes >= SHORTEST_ROW;
    }

    /** Copies to the first {@code count} offsets, each in its own native segment. */
    void copy(MemorySegment source, long from, MemorySegment[] dests, long[] offsets, int count) {
        int done = 0;
        for (; races && source.isNative() && done + 1 < count; done += 2) {
            boolean racing = --untilRace < 0;
            long start = racing ? System.nanoTime() : 0;
            if (racing ? untilRace % 2 == 0 : byVectors) {
                VectorCopy.toBoth(source, from, dests[done], offsets[done], dests[done + 1], offsets[done + 1], bytes);
            } else {
                Memmove.copyOut(source, from, dests[done], offsets[done], bytes);
                Memmove.copyOut(source, from, dests[done + 1], offsets[done + 1], bytes);
            }
            if (racing) {
                score(System.nanoTime() - start);
            }
        }
        for (; done < count; done++) {
            Memmove.copyOut(source, from, dests[done], offsets[done], bytes);
        }
    }

    /** Wins are counted, and not times summed, since a thread may lose its core in any heat. */
    private void score(long nanos) {
        if (untilRace % 2 != 0) {
            libcNanos = nanos;
            return;
        }
        vectorWins += nanos < libcNanos ? 1 : 0;
        if (untilRace <= -2 * HEATS) {
            byVectors = vectorWins > HEATS / 2;
            vectorWins = 0;
            pause += pause / 4;
            untilRace = pause;
        }
    }
}
