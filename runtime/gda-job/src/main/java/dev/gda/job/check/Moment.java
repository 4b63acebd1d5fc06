package dev.gda.job.check;

/** One reading of a rank's vector clock. Immutable. */
final class Moment {
    final int rank;
    final long time;

    /** The latest known time of each other rank. Moments share it, so it never changes. */
    final long[] seen;

    Moment(int rank, long time, long[] seen) {
        this.rank = rank;
        this.time = time;
        this.seen = seen;
    }

    /** Returns whether this comes after that time of that rank. */
    boolean knows(int other, long otherTime) {
        return (other == rank ? time : seen[other]) >= otherTime;
    }

    boolean follows(Moment other) {
        return knows(other.rank, other.time);
    }

    void addTo(long[] times) {
        Times.join(times, seen);
        times[rank] = Math.max(times[rank], time);
    }
}
