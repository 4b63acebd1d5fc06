package dev.gda.ep.layout;

import dev.gda.ep.EpConfig;

/**
 * What a source tells the other ranks about a call. All get the header, and in a dispatch the totals; the rest travels
 * only beside the tokens.
 *
 * <p>A token is counted once in each <b>group</b> that it goes to. The groups are the experts, then the ranks, and then
 * the hosts: three <b>levels</b>. The last two are the <b>link groups</b>, numbered from the first rank.
 */
public final class ManifestLayout {
    /** 8 bytes: how many calls the sender has begun, this one included. */
    public static final long CALL = 0;
    /** 8 bytes: the call that first dispatched this routing. */
    public static final long ROUND = 8;
    /** 8 bytes: of a combine, where in the slot the sender's results lie. */
    public static final long RESULTS_AT = 16;
    /** 4 bytes: the code of a {@code CallKind}. */
    public static final long KIND = 24;
    /** 4 bytes: how many tokens the sender has. */
    public static final long TOKENS = 28;
    /** Then 4 bytes for each expert and each rank: the totals of their tokens. */
    public static final long HEADER_BYTES = 32;

    public static final int EXPERT_LEVEL = 0;
    public static final int RANK_LEVEL = 1;
    public static final int HOST_LEVEL = 2;

    // Indices of a choice's 4-byte words.
    /** The id as it was given, or -1. */
    public static final int CHOICE_EXPERT = 0;

    public static final int CHOICE_WEIGHT = 1;
    /** The expert's rank above {@link #FLAG_BITS}. Bit l is set in one of a token's choices for each group of level l. */
    public static final int CHOICE_PLACE = 2;
    /** Plus a level: the token's number among the sender's tokens in the group. */
    public static final int CHOICE_INDEX = 3;
    /** Plus the level of ranks or of hosts: the result's number among those that a link brings back for its chunk. */
    public static final int CHOICE_TERM = 5;

    public static final int CHOICE_WORDS = 8;
    public static final int CHOICE_BYTES = CHOICE_WORDS * Integer.BYTES;

    /** The expert lives on a rank that is alive. */
    public static final int CHOSEN = 8;
    /** It lives on a masked rank. */
    public static final int LOST = 16;

    public static final int FLAG_BITS = 5;

    public final int groups;
    public final int linkGroups;

    /** The header and the totals. */
    public final long summaryBytes;

    /** A line for each chunk and one more: how many tokens each link group has in earlier chunks. */
    public final long chunkRows;

    /** A line for each chunk: how many results each link group has. */
    public final long chunkTerms;

    public final long choices;

    /** The weights that were given to combine. */
    public final long weights;

    public final long bytes;

    ManifestLayout(EpConfig config, int ranks, int hosts, int chunks) {
        linkGroups = ranks + hosts;
        groups = config.experts() + linkGroups;
        long mostChoices = (long) config.maxTokens() * config.topK();
        summaryBytes = (HEADER_BYTES + ((long) config.experts() + ranks) * Integer.BYTES + 15) & -16;
        chunkRows = summaryBytes;
        chunkTerms = chunkRows + (chunks + 1L) * linkGroups * Integer.BYTES;
        choices = (chunkTerms + (long) chunks * linkGroups * Integer.BYTES + CHOICE_BYTES - 1) & -CHOICE_BYTES;
        weights = choices + mostChoices * CHOICE_BYTES;
        bytes = weights + mostChoices * Float.BYTES;
    }
}
