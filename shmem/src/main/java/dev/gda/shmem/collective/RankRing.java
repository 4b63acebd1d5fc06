package dev.gda.shmem.collective;

import java.util.stream.IntStream;

/** The members that run one phase of an algorithm, numbered from 0 round a ring. */
final class RankRing {
    final int size;

    /** This member's place, or -1 if it takes no part. */
    final int me;

    private final int[] ranks;

    RankRing(int[] ranks, int ownRank) {
        this.ranks = ranks;
        this.size = ranks.length;
        this.me = IntStream.range(0, size)
                .filter(place -> ranks[place] == ownRank)
                .findFirst()
                .orElse(-1);
    }

    /** Returns the team rank at a place, which may be up to one turn out in either direction. */
    int rank(int place) {
        return ranks[wrap(place)];
    }

    int wrap(int place) {
        return place < 0 ? place + size : place >= size ? place - size : place;
    }

    int placeOf(int rank) {
        int place = 0;
        while (ranks[place] != rank) {
            place++;
        }
        return place;
    }
}
