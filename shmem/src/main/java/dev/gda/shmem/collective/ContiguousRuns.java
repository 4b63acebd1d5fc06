package dev.gda.shmem.collective;

import org.jspecify.annotations.Nullable;

/** Walks the parts that some members own, joining those that touch. Sender and receiver arrive at the same runs. */
final class ContiguousRuns {
    long offset;
    long bytes;
    private int place;
    private int left;

    /** Selects the parts of {@code count} members of the ring; see {@code Gather.gather}. */
    void select(RankRing ring, int first, int count, RankRing owners, int @Nullable [] firstOwners) {
        int start = ring.wrap(first);
        place = firstOwners == null ? start : firstOwners[start];
        left = firstOwners == null ? count : owners.wrap(firstOwners[ring.wrap(start + count)] - place);
    }

    boolean hasNext() {
        return left > 0;
    }

    /** Moves to the next run, which is empty if there is none. */
    void next(RankRing owners, long[] starts) {
        offset = starts[owners.rank(place)];
        bytes = 0;
        for (; left > 0 && starts[owners.rank(place)] == offset + bytes; left--) {
            int owner = owners.rank(place);
            bytes += starts[owner + 1] - starts[owner];
            place = owners.wrap(place + 1);
        }
    }
}
