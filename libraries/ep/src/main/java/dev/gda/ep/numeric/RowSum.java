package dev.gda.ep.numeric;

import java.lang.foreign.MemorySegment;

/** Adds rows in fp32, each times its weight and with no fused multiply-add, and rounds once. One thread at a time. */
public interface RowSum {
    /** Writes elements {@code from} to {@code to} of the row at {@code offset}. No terms give zeros. */
    void into(MemorySegment output, long offset, SumTerms terms, int from, int to);
}
