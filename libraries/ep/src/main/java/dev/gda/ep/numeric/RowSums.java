package dev.gda.ep.numeric;

import dev.gda.api.os.VectorModule;
import dev.gda.ep.TokenType;

/** Chooses the fastest {@link RowSum} that this JVM can load. */
public final class RowSums {
    public static final boolean HAS_VECTOR_API = VectorModule.isReadBy(RowSums.class);

    private RowSums() {}

    public static RowSum of(TokenType type) {
        return HAS_VECTOR_API && type == TokenType.BF16 ? Bf16VectorSum.create() : new ArraySum(type);
    }
}
