package dev.gda.ep;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemorySegment;

/** This rank's copy of what one source announced for one slot. See {@link Layout} for the bytes. */
final class Manifest {
    /** Where it lies in every rank's window. */
    final long offset;

    private final Layout layout;
    private final MemorySegment bytes;
    private final int topK;

    Manifest(Layout layout, MemorySegment window, long offset) {
        this.layout = layout;
        this.offset = offset;
        this.bytes = window.asSlice(offset, layout.manifestBytes);
        this.topK = layout.config.topK();
    }

    void setHeader(Call kind, long call, long round, long resultsAt) {
        Native.of(bytes).set(JAVA_LONG, Layout.CALL, call);
        Native.of(bytes).set(JAVA_LONG, Layout.ROUND, round);
        Native.of(bytes).set(JAVA_LONG, Layout.RESULTS_AT, resultsAt);
        Native.of(bytes).set(JAVA_INT, Layout.KIND, kind.code);
    }

    long call() {
        return Native.of(bytes).get(JAVA_LONG, Layout.CALL);
    }

    long round() {
        return Native.of(bytes).get(JAVA_LONG, Layout.ROUND);
    }

    long resultsAt() {
        return Native.of(bytes).get(JAVA_LONG, Layout.RESULTS_AT);
    }

    int kind() {
        return Native.of(bytes).get(JAVA_INT, Layout.KIND);
    }

    int tokens() {
        return Native.of(bytes).get(JAVA_INT, Layout.TOKENS);
    }

    void setTokens(int tokens) {
        Native.of(bytes).set(JAVA_INT, Layout.TOKENS, tokens);
    }

    int rowsIn(int bucket) {
        return Native.of(bytes).get(JAVA_INT, Layout.HEADER_BYTES + (long) bucket * Integer.BYTES);
    }

    void setRowsIn(int bucket, int rows) {
        Native.of(bytes).set(JAVA_INT, Layout.HEADER_BYTES + (long) bucket * Integer.BYTES, rows);
    }

    int expert(int token, int k) {
        return Native.of(bytes).get(JAVA_INT, choice(token, k) + Layout.CHOICE_EXPERT);
    }

    int index(int token, int k) {
        return Native.of(bytes).get(JAVA_INT, choice(token, k) + Layout.CHOICE_INDEX);
    }

    float weight(int token, int k) {
        return Native.of(bytes).get(JAVA_FLOAT, choice(token, k) + Layout.CHOICE_WEIGHT);
    }

    void setChoice(int token, int k, int expert, int index, float weight) {
        long at = choice(token, k);
        Native.of(bytes).set(JAVA_INT, at + Layout.CHOICE_EXPERT, expert);
        Native.of(bytes).set(JAVA_INT, at + Layout.CHOICE_INDEX, index);
        Native.of(bytes).set(JAVA_FLOAT, at + Layout.CHOICE_WEIGHT, weight);
    }

    long usedBytes() {
        return choice(tokens(), 0);
    }

    private long choice(int token, int k) {
        return layout.choices + ((long) token * topK + k) * Layout.CHOICE_BYTES;
    }
}
