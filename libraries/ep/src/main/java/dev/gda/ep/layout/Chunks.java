package dev.gda.ep.layout;

import dev.gda.ep.EpConfig;

/**
 * How a rank's tokens are cut up, so that one part is packed, forwarded or summed while another is on a link. A link
 * takes one request for each chunk of results, and one for each {@code span} chunks of tokens.
 */
public record Chunks(int count, int tokens, int span) {
    private static final int MOST = 16;

    /** A GPU counts tokens by the bits of a word. */
    private static final int MULTIPLE = Integer.SIZE;

    /**
     * Cuts a full batch with even routing, for a link that serves so many of the ranks. Each request has a fixed cost,
     * and the first and the last overlap with nothing. Their sum is least if n units go in the square root of n requests.
     */
    public static Chunks of(EpConfig config, int ranks, int served, long unitBytes) {
        double rows = 1 - StrictMath.pow(1 - (double) served / ranks, config.topK());
        double ranksHit = served * (1 - StrictMath.pow(1 - 1.0 / ranks, config.topK()));
        double terms = config.rowsByExpert() ? (double) config.topK() * served / ranks : ranksHit;
        double results = config.sumWithinHost() ? rows : terms;
        double unitsPerByte = (double) config.maxTokens() / Math.max(1, unitBytes);
        int wanted = requestsFor(
                unitsPerByte * results * config.hidden() * config.tokenType().bytes());
        int tokens = Math.ceilDiv(config.maxTokens(), wanted * MULTIPLE) * MULTIPLE;
        int count = Math.ceilDiv(config.maxTokens(), tokens);
        return new Chunks(count, tokens, Math.ceilDiv(count, requestsFor(unitsPerByte * rows * config.rowBytes())));
    }

    private static int requestsFor(double units) {
        return Math.clamp((long) Math.sqrt(units), 1, MOST);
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
