package dev.gda.ep;

/** The shape of a mixture-of-experts layer. All ranks must give the same. Immutable. */
public final class EpConfig {
    /** The most experts that a token may choose. */
    public static final int MAX_TOP_K = Integer.SIZE;

    private static final int MOST = 1 << 24;

    private final EpMode mode;
    private final int experts;
    private final int topK;
    private final int hidden;
    private final int maxTokens;
    private final TokenType tokenType;
    private final boolean fp8Dispatch;
    private final boolean longIds;
    private final int expertAlignment;

    private EpConfig(Builder builder) {
        mode = builder.mode;
        experts = checked("experts", builder.experts, MOST);
        topK = checked("topK", builder.topK, MAX_TOP_K);
        hidden = checked("hidden", builder.hidden, MOST);
        maxTokens = checked("maxTokens", builder.maxTokens, MOST);
        tokenType = builder.tokenType;
        fp8Dispatch = builder.fp8Dispatch;
        longIds = builder.longIds;
        expertAlignment = checked("expertAlignment", builder.expertAlignment, MOST);
    }

    /** Returns a builder, which needs {@code experts}, {@code topK}, {@code hidden} and {@code maxTokens}. */
    public static Builder builder(EpMode mode) {
        return new Builder(mode);
    }

    public EpMode mode() {
        return mode;
    }

    public int experts() {
        return experts;
    }

    public int topK() {
        return topK;
    }

    public int hidden() {
        return hidden;
    }

    public int maxTokens() {
        return maxTokens;
    }

    public TokenType tokenType() {
        return tokenType;
    }

    public boolean fp8Dispatch() {
        return fp8Dispatch;
    }

    public boolean longIds() {
        return longIds;
    }

    public int expertAlignment() {
        return expertAlignment;
    }

    @Override
    public String toString() {
        return mode + ", " + experts + " experts, top " + topK + ", hidden " + hidden + ", at most " + maxTokens
                + " tokens, " + tokenType + (fp8Dispatch ? " dispatched as FP8, " : ", ") + (longIds ? 64 : 32)
                + "-bit ids, expert alignment " + expertAlignment;
    }

    private static int checked(String name, int value, int most) {
        if (value < 1 || value > most) {
            throw new IllegalArgumentException("Set " + name + " to a number from 1 to " + most + ", not " + value);
        }
        return value;
    }

    /** Collects a configuration. Not thread-safe. */
    public static final class Builder {
        private final EpMode mode;
        private int experts;
        private int topK;
        private int hidden;
        private int maxTokens;
        private TokenType tokenType = TokenType.BF16;
        private boolean fp8Dispatch;
        private boolean longIds;
        private int expertAlignment = 1;

        private Builder(EpMode mode) {
            this.mode = mode;
        }

        /** Sets the experts of all ranks together: a multiple of the number of ranks. */
        public Builder experts(int experts) {
            this.experts = experts;
            return this;
        }

        /** Sets how many ids, and weights, each token has. */
        public Builder topK(int topK) {
            this.topK = topK;
            return this;
        }

        /** Sets how many elements a token has. */
        public Builder hidden(int hidden) {
            this.hidden = hidden;
            return this;
        }

        /** Sets the most tokens that one rank gives to one dispatch. The buffers grow with it. */
        public Builder maxTokens(int maxTokens) {
            this.maxTokens = maxTokens;
            return this;
        }

        /** Sets the type of the tokens, of the experts' results and of combine's output. The default is BF16. */
        public Builder tokenType(TokenType tokenType) {
            this.tokenType = tokenType;
            return this;
        }

        /** Sets whether dispatch delivers rows in {@link Fp8}, with scales. */
        public Builder fp8Dispatch(boolean fp8Dispatch) {
            this.fp8Dispatch = fp8Dispatch;
            return this;
        }

        /** Sets whether expert ids, given and received, have 64 bits rather than 32. */
        public Builder longIds(boolean longIds) {
            this.longIds = longIds;
            return this;
        }

        /** Sets the multiple that aligned per-expert counts, and an expert's fixed slots, are rounded up to. */
        public Builder expertAlignment(int expertAlignment) {
            this.expertAlignment = expertAlignment;
            return this;
        }

        /**
         * Returns the configuration.
         *
         * @throws IllegalArgumentException if a number is missing or out of range
         */
        public EpConfig build() {
            return new EpConfig(this);
        }
    }
}
