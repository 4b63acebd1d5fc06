package dev.gda.ep;

import java.lang.foreign.MemorySegment;

/** Adds rows in fp32, each times its weight and with no fused multiply-add, and rounds once. One thread at a time. */
interface Sum {
    static Sum of(TokenType type) {
        return Vectors.AVAILABLE && type == TokenType.BF16 ? Bf16VectorSum.create() : new ArraySum(type);
    }

    /** Writes elements {@code from} to {@code to} of the row at {@code offset}. No terms give zeros. */
    void into(MemorySegment output, long offset, Rows terms, int from, int to);
}
