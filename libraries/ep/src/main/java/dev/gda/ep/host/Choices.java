package dev.gda.ep.host;

import static dev.gda.ep.layout.ManifestLayout.CHOICE_EXPERT;
import static dev.gda.ep.layout.ManifestLayout.CHOICE_INDEX;
import static dev.gda.ep.layout.ManifestLayout.CHOICE_PLACE;
import static dev.gda.ep.layout.ManifestLayout.CHOICE_TERM;
import static dev.gda.ep.layout.ManifestLayout.CHOICE_WEIGHT;
import static dev.gda.ep.layout.ManifestLayout.CHOICE_WORDS;
import static dev.gda.ep.layout.ManifestLayout.FLAG_BITS;

/**
 * One source's choices, numbered {@code token * topK + k}. They are worked on in an array, at a fraction of what the
 * checks of a segment cost.
 */
final class Choices {
    final int[] words;
    private final int topK;

    Choices(int tokens, int topK) {
        this.topK = topK;
        words = new int[tokens * topK * CHOICE_WORDS];
    }

    int expert(int choice) {
        return words[choice * CHOICE_WORDS + CHOICE_EXPERT];
    }

    int weightBits(int choice) {
        return words[choice * CHOICE_WORDS + CHOICE_WEIGHT];
    }

    /** Returns 0 for none. */
    int rank(int choice) {
        return words[choice * CHOICE_WORDS + CHOICE_PLACE] >>> FLAG_BITS;
    }

    boolean isFirstAt(int level, int choice) {
        return (words[choice * CHOICE_WORDS + CHOICE_PLACE] >>> level & 1) != 0;
    }

    int index(int level, int choice) {
        return words[choice * CHOICE_WORDS + CHOICE_INDEX + level];
    }

    int term(int level, int choice) {
        return words[choice * CHOICE_WORDS + CHOICE_TERM + level];
    }

    /** Returns a mask of a token's choices that have this flag. Routing is random to a branch predictor. */
    int having(int flag, int token) {
        int shift = Integer.numberOfTrailingZeros(flag);
        int mask = 0;
        for (int k = 0; k < topK; k++) {
            mask |= (words[(token * topK + k) * CHOICE_WORDS + CHOICE_PLACE] >>> shift & 1) << k;
        }
        return mask;
    }
}
