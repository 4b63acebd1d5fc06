package dev.gda.ep.host;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.ep.layout.ManifestLayout;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.numeric.NativeSegments;
import dev.gda.ep.round.CallKind;
import java.lang.foreign.MemorySegment;

/** This rank's copy of what one source announced for one slot. See {@link ManifestLayout} for the bytes. */
final class Manifest {
    /** Where it lies in every rank's window. */
    final long offset;

    private final ManifestLayout layout;
    private final MemorySegment bytes;
    private final int topK;

    Manifest(WindowLayout layout, MemorySegment window, long offset) {
        this.layout = layout.manifest;
        this.offset = offset;
        this.bytes = window.asSlice(offset, layout.manifestBytes);
        this.topK = layout.config.topK();
    }

    void setHeader(CallKind kind, long call, long round, long resultsAt) {
        NativeSegments.of(bytes).set(JAVA_LONG, ManifestLayout.CALL, call);
        NativeSegments.of(bytes).set(JAVA_LONG, ManifestLayout.ROUND, round);
        NativeSegments.of(bytes).set(JAVA_LONG, ManifestLayout.RESULTS_AT, resultsAt);
        NativeSegments.of(bytes).set(JAVA_INT, ManifestLayout.KIND, kind.code);
    }

    long call() {
        return NativeSegments.of(bytes).get(JAVA_LONG, ManifestLayout.CALL);
    }

    long round() {
        return NativeSegments.of(bytes).get(JAVA_LONG, ManifestLayout.ROUND);
    }

    long resultsAt() {
        return NativeSegments.of(bytes).get(JAVA_LONG, ManifestLayout.RESULTS_AT);
    }

    int kind() {
        return word(ManifestLayout.KIND, 0);
    }

    int tokens() {
        return word(ManifestLayout.TOKENS, 0);
    }

    /** Returns how many tokens go to an expert, or past the experts to a rank. */
    int total(int group) {
        return word(ManifestLayout.HEADER_BYTES, group);
    }

    void setTotals(int tokens, int[] groupTokens, int groups) {
        NativeSegments.of(bytes).set(JAVA_INT, ManifestLayout.TOKENS, tokens);
        MemorySegment.copy(groupTokens, 0, bytes, JAVA_INT, ManifestLayout.HEADER_BYTES, groups);
    }

    int rowsBefore(int chunk, int linkGroup) {
        return word(layout.chunkRows, chunk * layout.linkGroups + linkGroup);
    }

    int terms(int chunk, int linkGroup) {
        return word(layout.chunkTerms, chunk * layout.linkGroups + linkGroup);
    }

    /** Takes each group's tokens so far, and each link group's results in this chunk. */
    void endChunk(int chunk, int[] groupTokens, int[] terms) {
        int count = layout.linkGroups;
        long line = (long) count * Integer.BYTES;
        MemorySegment.copy(
                groupTokens, layout.groups - count, bytes, JAVA_INT, layout.chunkRows + (chunk + 1) * line, count);
        MemorySegment.copy(terms, 0, bytes, JAVA_INT, layout.chunkTerms + chunk * line, count);
    }

    void load(Choices choices, int firstToken, int endToken) {
        int words = topK * ManifestLayout.CHOICE_WORDS;
        long from = layout.choices + (long) firstToken * words * Integer.BYTES;
        MemorySegment.copy(bytes, JAVA_INT, from, choices.words, firstToken * words, (endToken - firstToken) * words);
    }

    void store(Choices choices) {
        MemorySegment.copy(
                choices.words, 0, bytes, JAVA_INT, layout.choices, tokens() * topK * ManifestLayout.CHOICE_WORDS);
    }

    /** Returns a weight that was given to combine. */
    float weight(int choice) {
        return NativeSegments.of(bytes).get(JAVA_FLOAT, layout.weights + (long) choice * Float.BYTES);
    }

    void setWeights(MemorySegment weights) {
        MemorySegment.copy(weights, 0, bytes, layout.weights, weightBytes());
    }

    long weightBytes() {
        return (long) tokens() * topK * Float.BYTES;
    }

    long usedBytes() {
        return layout.choices + (long) tokens() * topK * ManifestLayout.CHOICE_BYTES;
    }

    private int word(long table, int index) {
        return NativeSegments.of(bytes).get(JAVA_INT, table + (long) index * Integer.BYTES);
    }
}
