package dev.gda.ep;

import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The shape of a mixture-of-experts layer. All ranks must give the same. Immutable. */
public final class EpConfig {
    /** The most experts that a token may choose. */
    public static final int MAX_TOP_K = Integer.SIZE;

    private static final int MOST = 1 << 24;
    private static final int MOST_CHOICES = 1 << 27;

    private final EpMode mode;
    private final int experts;
    private final int topK;
    private final int hidden;
    private final int maxTokens;
    private final TokenType tokenType;
    private final boolean fp8Dispatch;
    private final boolean longIds;
    private final int expertAlignment;
    private final boolean packedByExpert;
    private final boolean sumWithinHost;
    private final @Nullable Fp8Format fp8Format;
    private final ScaleType scaleType;
    private final boolean columnMajorScales;
    private final boolean opaqueRows;
    private final int rowBytes;
    private final int scaleBytes;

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
        packedByExpert = builder.packedByExpert;
        sumWithinHost = builder.sumWithinHost;
        fp8Format = builder.fp8Format;
        scaleType = builder.scaleType;
        columnMajorScales = builder.columnMajorScales;
        opaqueRows = builder.opaqueRows;
        if (opaqueRows) {
            rowBytes = checked("an opaque row's bytes", builder.rowBytes, 1, 4 * MOST);
            scaleBytes = checked("its scales' bytes", builder.scaleBytes, 0, MOST);
        } else {
            rowBytes = fp8Dispatch ? hidden : hidden * tokenType.bytes();
            scaleBytes = fp8Dispatch ? Fp8.scaleBytes(hidden, scaleType) : 0;
        }
        if ((long) maxTokens * topK > MOST_CHOICES) {
            throw new IllegalArgumentException("maxTokens x topK is " + (long) maxTokens * topK
                    + ", and may be at most " + MOST_CHOICES + ". Lower maxTokens.");
        }
        if (opaqueRows && fp8Dispatch) {
            throw new IllegalArgumentException("Rows are either opaque or quantised by dispatch. Set only one of"
                    + " opaqueRows and fp8Dispatch; the latter takes FP8 rows too.");
        }
        if (!fp8Dispatch && (fp8Format != null || scaleType != ScaleType.FLOAT)) {
            throw new IllegalArgumentException("fp8Format and scaleType describe FP8 rows. Set fp8Dispatch too.");
        }
        if (columnMajorScales && (scaleBytes == 0 || scaleBytes % Integer.BYTES != 0)) {
            throw new IllegalArgumentException("A column of scales is 4 bytes wide, but a row's scales have "
                    + scaleBytes + ". Set fp8Dispatch, or give opaqueRows a multiple of 4.");
        }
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

    public boolean packedByExpert() {
        return packedByExpert;
    }

    /** Returns whether each expert gets rows of its own, and combine applies the weights. */
    public boolean rowsByExpert() {
        return packedByExpert || mode == EpMode.LOW_LATENCY;
    }

    public boolean sumWithinHost() {
        return sumWithinHost;
    }

    /** Returns the format that was set, or else E4M3. An open layer's {@code config()} has the one that its GPU chose. */
    public Fp8Format fp8Format() {
        return Objects.requireNonNullElse(fp8Format, Fp8Format.E4M3);
    }

    public ScaleType scaleType() {
        return scaleType;
    }

    public boolean columnMajorScales() {
        return columnMajorScales;
    }

    public boolean opaqueRows() {
        return opaqueRows;
    }

    /** Returns the bytes of a received row. */
    public int rowBytes() {
        return rowBytes;
    }

    /** Returns the bytes of a received row's scales. */
    public int scaleBytes() {
        return scaleBytes;
    }

    /** Returns a builder that starts from this. */
    public Builder toBuilder() {
        Builder builder = new Builder(mode)
                .experts(experts)
                .topK(topK)
                .hidden(hidden)
                .maxTokens(maxTokens)
                .tokenType(tokenType)
                .fp8Dispatch(fp8Dispatch)
                .longIds(longIds)
                .expertAlignment(expertAlignment)
                .packedByExpert(packedByExpert)
                .sumWithinHost(sumWithinHost)
                .scaleType(scaleType)
                .columnMajorScales(columnMajorScales);
        builder.fp8Format = fp8Format;
        return opaqueRows ? builder.opaqueRows(rowBytes, scaleBytes) : builder;
    }

    /** Returns this with a GPU's own FP8 format, unless one was set. */
    EpConfig onArchitecture(String architecture) {
        return fp8Dispatch && fp8Format == null && architecture.startsWith("gfx94")
                ? toBuilder().fp8Format(Fp8Format.E4M3_FNUZ).build()
                : this;
    }

    @Override
    public String toString() {
        return mode + ", " + experts + " experts, top " + topK + ", hidden " + hidden + ", at most " + maxTokens
                + " tokens, " + tokenType
                + (fp8Dispatch ? " dispatched as FP8 " + fp8Format() + " with " + scaleType + " scales" : "")
                + (opaqueRows ? " dispatched as " + rowBytes + " bytes with " + scaleBytes + " of scales" : "")
                + (columnMajorScales ? " in columns, " : ", ") + (longIds ? 64 : 32)
                + "-bit ids, expert alignment " + expertAlignment + (packedByExpert ? ", packed by expert" : "")
                + (sumWithinHost ? ", summed within a host" : "");
    }

    private static int checked(String name, int value, int most) {
        return checked(name, value, 1, most);
    }

    private static int checked(String name, int value, int least, int most) {
        if (value < least || value > most) {
            throw new IllegalArgumentException(
                    "Set " + name + " to a number from " + least + " to " + most + ", not " + value);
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
        private boolean packedByExpert;
        private boolean sumWithinHost;
        private @Nullable Fp8Format fp8Format;
        private ScaleType scaleType = ScaleType.FLOAT;
        private boolean columnMajorScales;
        private boolean opaqueRows;
        private int rowBytes;
        private int scaleBytes;

        private Builder(EpMode mode) {
            this.mode = mode;
        }

        /** Sets the experts of all ranks together. If they do not divide evenly, the first ranks get one more. */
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

        /** Sets the multiple that aligned per-expert counts, and the first row of each expert, are rounded up to. */
        public Builder expertAlignment(int expertAlignment) {
            this.expertAlignment = expertAlignment;
            return this;
        }

        /**
         * Sets whether each expert's rows follow those of the one before, with only zeroed alignment gaps, as a grouped
         * GEMM takes them. In either mode a token then has a row for each of its experts, and combine applies the weights.
         */
        public Builder packedByExpert(boolean packedByExpert) {
            this.packedByExpert = packedByExpert;
            return this;
        }

        /**
         * Sets whether another host adds up its results for a token before they cross the network. The output's bits
         * then depend on which ranks share a host.
         */
        public Builder sumWithinHost(boolean sumWithinHost) {
            this.sumWithinHost = sumWithinHost;
            return this;
        }

        /** Sets the format of FP8 rows. The default is the GPU's own, and E4M3 on a CPU. */
        public Builder fp8Format(Fp8Format fp8Format) {
            this.fp8Format = Objects.requireNonNull(fp8Format);
            return this;
        }

        /** Sets the type of FP8 rows' scales. The default is a plain float. */
        public Builder scaleType(ScaleType scaleType) {
            this.scaleType = Objects.requireNonNull(scaleType);
            return this;
        }

        /** Sets whether received scales lie in columns of 4-byte words. Those given to dispatch are always row-major. */
        public Builder columnMajorScales(boolean columnMajorScales) {
            this.columnMajorScales = columnMajorScales;
            return this;
        }

        /**
         * Has dispatch carry the caller's own rows and scales, such as MXFP8 or FP4, with so many bytes each and without
         * looking at them. Results and output keep the token type.
         */
        public Builder opaqueRows(int rowBytes, int scaleBytes) {
            this.opaqueRows = true;
            this.rowBytes = rowBytes;
            this.scaleBytes = scaleBytes;
            return this;
        }

        /**
         * Returns the configuration.
         *
         * @throws IllegalArgumentException if a number is missing or out of range, or two choices contradict each other
         */
        public EpConfig build() {
            return new EpConfig(this);
        }
    }
}
