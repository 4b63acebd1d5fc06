package dev.gda.ep;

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

    /** The choices are worked on here, at a fraction of what the checks of a segment cost. */
    private final int[] choices;

    Manifest(Layout layout, MemorySegment window, long offset, int[] choices) {
        this.choices = choices;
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

    /** Must come before a loop over another rank's choices, since their manifests share one array. */
    void loadChoices() {
        MemorySegment.copy(bytes, JAVA_INT, layout.choices, choices, 0, choice(tokens(), 0));
    }

    void storeChoices() {
        MemorySegment.copy(choices, 0, bytes, JAVA_INT, layout.choices, choice(tokens(), 0));
    }

    int expert(int token, int k) {
        return choices[choice(token, k) + Layout.CHOICE_EXPERT];
    }

    int index(int token, int k) {
        return choices[choice(token, k) + Layout.CHOICE_INDEX];
    }

    int weightBits(int token, int k) {
        return choices[choice(token, k) + Layout.CHOICE_WEIGHT];
    }

    void setChoice(int token, int k, int expert, int index, int weightBits) {
        int at = choice(token, k);
        choices[at + Layout.CHOICE_EXPERT] = expert;
        choices[at + Layout.CHOICE_INDEX] = index;
        choices[at + Layout.CHOICE_WEIGHT] = weightBits;
    }

    long usedBytes() {
        return layout.choices + (long) choice(tokens(), 0) * Integer.BYTES;
    }

    private int choice(int token, int k) {
        return (token * topK + k) * Layout.CHOICE_WORDS;
    }
}
