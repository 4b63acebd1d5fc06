package dev.gda.api;

/**
 * What a device can do.
 *
 * @param inlineLimit the most bytes that {@link QueuePair#putInline} takes; at least 8
 * @param largestMessage the most bytes in one request; longer transfers are split
 * @param atomics what the device's atomics are atomic against
 * @param mapsPeers whether {@link RemoteRegion#mapped()} gives a segment for a peer's {@link SharedMemory}
 * @param gpuMemory whether {@link GpuMemory} can be registered
 */
public record Capabilities(
        int inlineLimit, long largestMessage, Atomics atomics, boolean mapsPeers, boolean gpuMemory) {
    /** The atomicity domain of a device. */
    public enum Atomics {
        /** There are no working atomics; posting one throws. */
        NONE,
        /** Atomic only among operations that arrive through the same device at the target. */
        DEVICE,
        /** Atomic against the target's CPUs too, and so against other devices of this kind. */
        CPU
    }

    public Capabilities {
        if (inlineLimit < Long.BYTES || largestMessage < inlineLimit) {
            throw new IllegalArgumentException("A device must take 8 bytes inline and as much in a message, not "
                    + inlineLimit + " and " + largestMessage);
        }
    }

    public boolean nativeAtomics() {
        return atomics != Atomics.NONE;
    }
}
