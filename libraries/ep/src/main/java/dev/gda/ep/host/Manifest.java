package dev.gda.ep.host;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.numeric.NativeSegments;
import dev.gda.ep.round.CallKind;
import java.lang.foreign.MemorySegment;

/** This rank's copy of what one source announced for one slot. See {@link WindowLayout} for the bytes. */
final class Manifest {
    /** Where it lies in every rank's window. */
    final long offset;

    private final WindowLayout layout;
    private final MemorySegment bytes;
    private final int topK;

    /** The choices are worked on here, at a fraction of what the checks of a segment cost. */
    private final int[] choices;

    Manifest(WindowLayout layout, MemorySegment window, long offset, int[] choices) {
        this.choices = choices;
        this.layout = layout;
        this.offset = offset;
        this.bytes = window.asSlice(offset, layout.manifestBytes);
        this.topK = layout.config.topK();
    }

    void setHeader(CallKind kind, long call, long round, long resultsAt) {
        NativeSegments.of(bytes).set(JAVA_LONG, WindowLayout.CALL, call);
        NativeSegments.of(bytes).set(JAVA_LONG, WindowLayout.ROUND, round);
        NativeSegments.of(bytes).set(JAVA_LONG, WindowLayout.RESULTS_AT, resultsAt);
        NativeSegments.of(bytes).set(JAVA_INT, WindowLayout.KIND, kind.code);
    }

    long call() {
        return NativeSegments.of(bytes).get(JAVA_LONG, WindowLayout.CALL);
    }

    long round() {
        return NativeSegments.of(bytes).get(JAVA_LONG, WindowLayout.ROUND);
    }

    long resultsAt() {
        return NativeSegments.of(bytes).get(JAVA_LONG, WindowLayout.RESULTS_AT);
    }

    int kind() {
        return NativeSegments.of(bytes).get(JAVA_INT, WindowLayout.KIND);
    }

    int tokens() {
        return NativeSegments.of(bytes).get(JAVA_INT, WindowLayout.TOKENS);
    }

    void setTokens(int tokens) {
        NativeSegments.of(bytes).set(JAVA_INT, WindowLayout.TOKENS, tokens);
    }

    int rowsIn(int bucket) {
        return NativeSegments.of(bytes).get(JAVA_INT, WindowLayout.HEADER_BYTES + (long) bucket * Integer.BYTES);
    }

    void setRowsIn(int bucket, int rows) {
        NativeSegments.of(bytes).set(JAVA_INT, WindowLayout.HEADER_BYTES + (long) bucket * Integer.BYTES, rows);
    }

    /** Must come before a loop over another rank's choices, since their manifests share one array. */
    void loadChoices() {
        MemorySegment.copy(bytes, JAVA_INT, layout.choices, choices, 0, choice(tokens(), 0));
    }

    void storeChoices() {
        MemorySegment.copy(choices, 0, bytes, JAVA_INT, layout.choices, choice(tokens(), 0));
    }

    int expert(int token, int k) {
        return choices[choice(token, k) + WindowLayout.CHOICE_EXPERT];
    }

    int index(int token, int k) {
        return choices[choice(token, k) + WindowLayout.CHOICE_INDEX];
    }

    int weightBits(int token, int k) {
        return choices[choice(token, k) + WindowLayout.CHOICE_WEIGHT];
    }

    void setChoice(int token, int k, int expert, int index, int weightBits) {
        int at = choice(token, k);
        choices[at + WindowLayout.CHOICE_EXPERT] = expert;
        choices[at + WindowLayout.CHOICE_INDEX] = index;
        choices[at + WindowLayout.CHOICE_WEIGHT] = weightBits;
    }

    long usedBytes() {
        return layout.choices + (long) choice(tokens(), 0) * Integer.BYTES;
    }

    private int choice(int token, int k) {
        return (token * topK + k) * WindowLayout.CHOICE_WORDS;
    }
}
