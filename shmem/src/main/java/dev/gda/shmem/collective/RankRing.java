package dev.gda.shmem.collective;

import java.util.stream.IntStream;

/** The members that run one phase of an algorithm, numbered from 0 round a ring. */
final class RankRing {
    final int size;

    /** This member's place, or -1 if it takes no part. */
    final int me;

    /** With a power of two, members swap in pairs. Credit and the network's acknowledgements then ride on the data. */
    final boolean paired;

    private final int[] ranks;

    RankRing(int[] ranks, int ownRank) {
        this.ranks = ranks;
        this.size = ranks.length;
        this.paired = Integer.bitCount(size) == 1;
        this.me = IntStream.range(0, size)
                .filter(place -> ranks[place] == ownRank)
                .findFirst()
                .orElse(-1);
    }

    /** Returns the team rank at a place, which may be up to one turn out in either direction. */
    int rank(int place) {
        return ranks[wrap(place)];
    }

    /** Returns the place of the member for which this one is {@link #behind}, in a step of a logarithmic algorithm. */
    int ahead(int distance) {
        return paired ? me ^ distance : wrap(me + distance);
    }

    int behind(int distance) {
        return paired ? me ^ distance : wrap(me - distance);
    }

    /** Returns the first of the consecutive parts that the member at a place holds, in a gather's step of that distance. */
    int firstHeld(int place, int distance) {
        return paired ? place & -distance : place;
    }

    /** Returns this member's partner in one of the steps in which all pairs meet. With a power of two, nobody sits a step out. */
    int partnerIn(int step) {
        return paired ? me ^ step : wrap(step - me);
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
