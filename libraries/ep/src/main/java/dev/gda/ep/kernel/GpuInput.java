package dev.gda.ep.kernel;

/** The device addresses that the caller gave to a slot's latest call. A combine's results take the tokens' place. */
final class GpuInput {
    long tokens;
    long tokenMemoryBytes;
    long scales;
    long ids;
    long weights;
    long output;
    long kept;
    int count;
    boolean longIds;

    /** Whether the tokens are first copied into the window, and whether that quantises them. */
    boolean staged;

    boolean quantised;

    /** How many chunks the send half gave to the links. */
    int packedChunks;
}
