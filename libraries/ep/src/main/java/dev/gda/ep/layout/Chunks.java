package dev.gda.ep.layout;

import dev.gda.ep.EpConfig;

/**
 * How a rank's tokens are cut up, so that one part is packed, forwarded or summed while another is on a link. A link
 * takes one request for each chunk of results, and one for each {@code span} chunks of tokens.
 */
public record Chunks(int count, int tokens, int span) {
    /** Each costs a GPU a launch or two. */
    private static final int MOST = 8;

    /** A GPU counts tokens by the bits of a word. */
    private static final int MULTIPLE = Integer.SIZE;

    /** Cuts requests of at least {@code leastBytes}, as far as a full batch has them. */
    public static Chunks of(EpConfig config, int ranks, long leastBytes) {
        int results = Math.min(config.topK(), config.rowsByExpert() ? config.topK() : ranks);
        // About half of a token's results come by the busiest link.
        long returned = (long) config.hidden()
                * config.tokenType().bytes()
                * (config.sumWithinHost() ? 1 : Math.ceilDiv(results, 2));
        int wanted = Math.clamp(config.maxTokens() * returned / leastBytes, 1, MOST);
        int tokens = Math.ceilDiv(config.maxTokens(), wanted * MULTIPLE) * MULTIPLE;
        int count = Math.ceilDiv(config.maxTokens(), tokens);
        long span = Math.ceilDiv(leastBytes, (long) tokens * config.rowBytes());
        return new Chunks(count, tokens, (int) Math.min(span, count));
    }

    /** Returns the end of the span that starts at this chunk. */
    public int endOfSpan(int first) {
        return Math.min(first + span, count);
    }

    /** Returns the first token of a chunk, or else the end of so many tokens. */
    public int firstToken(int chunk, int allTokens) {
        return Math.min(chunk * tokens, allTokens);
    }
}
