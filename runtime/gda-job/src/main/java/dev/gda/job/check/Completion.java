package dev.gda.job.check;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** The moments at which ranks found out that some operations were complete: by a quiet, or by seeing a later flag. */
final class Completion {
    private static final long[] NONE = {};
    private static final int ANYONE = -1;

    /** Whoever knows of this completion knows of that one too. */
    @Nullable
    Completion implies;

    /** Pairs of rank and time. */
    private long[] witnesses = NONE;

    /** Returns false if the rank knew already. */
    boolean witness(Moment moment) {
        return witness(moment.rank, moment.time);
    }

    /** Counts as known to all from now on, and lets go of what it implies. */
    void forget() {
        witness(ANYONE, 0);
        implies = null;
    }

    boolean isKnownAt(Moment moment) {
        for (int i = 0; i < witnesses.length; i += 2) {
            if (witnesses[i] == ANYONE || moment.knows((int) witnesses[i], witnesses[i + 1])) {
                return true;
            }
        }
        return false;
    }

    private boolean witness(int rank, long time) {
        boolean news = !hasWitness(rank);
        for (Completion next = this; next != null && !next.hasWitness(rank); next = next.implies) {
            int count = next.witnesses.length;
            next.witnesses = Arrays.copyOf(next.witnesses, count + 2);
            next.witnesses[count] = rank;
            next.witnesses[count + 1] = time;
        }
        return news;
    }

    private boolean hasWitness(int rank) {
        for (int i = 0; i < witnesses.length; i += 2) {
            if (witnesses[i] == rank) {
                return true;
            }
        }
        return false;
    }
}
