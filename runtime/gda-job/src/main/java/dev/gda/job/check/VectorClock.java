package dev.gda.job.check;

/** What one rank knows of all ranks' progress. Its threads share it, since Java's own order is not seen. Thread-safe. */
final class VectorClock {
    private final int rank;
    private long time;
    private long[] seen;

    VectorClock(int rank, int ranks) {
        this.rank = rank;
        this.seen = new long[ranks];
    }

    synchronized Moment tick() {
        return new Moment(rank, ++time, seen);
    }

    synchronized void learn(long[] times) {
        for (int other = 0; other < times.length; other++) {
            if (other != rank && times[other] > seen[other]) {
                seen = seen.clone();
                Times.join(seen, times);
                return;
            }
        }
    }
}
