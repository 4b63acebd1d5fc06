package dev.gda.api;

/** What a device can do. Immutable; a provider starts from {@link #of}. */
public final class Capabilities {
    /** The atomicity domain of a device. */
    public enum Atomics {
        /** There are no working atomics; posting one throws. */
        NONE,
        /** Atomic only among operations that arrive through the same device at the target. */
        DEVICE,
        /** Atomic against the target's CPUs too, and so against other devices of this kind. */
        CPU
    }

    private final int inlineLimit;
    private final long largestMessage;
    private final Atomics atomics;
    private final boolean mapsPeers;
    private final boolean gpuMemory;
    private final boolean copiesWithinHost;
    private final boolean ordersAtomics;
    private final boolean socketPerQueuePair;

    private Capabilities(
            int inlineLimit,
            long largestMessage,
            Atomics atomics,
            boolean mapsPeers,
            boolean gpuMemory,
            boolean copiesWithinHost,
            boolean ordersAtomics,
            boolean socketPerQueuePair) {
        if (inlineLimit < Long.BYTES || largestMessage < inlineLimit) {
            throw new IllegalArgumentException("A device must take 8 bytes inline and as much in a message, not "
                    + inlineLimit + " and " + largestMessage);
        }
        this.inlineLimit = inlineLimit;
        this.largestMessage = largestMessage;
        this.atomics = atomics;
        this.mapsPeers = mapsPeers;
        this.gpuMemory = gpuMemory;
        this.copiesWithinHost = copiesWithinHost;
        this.ordersAtomics = ordersAtomics;
        this.socketPerQueuePair = socketPerQueuePair;
    }

    /** Describes a device that maps no peers and takes no GPU memory. */
    public static Capabilities of(int inlineLimit, long largestMessage, Atomics atomics) {
        return new Capabilities(inlineLimit, largestMessage, atomics, false, false, false, false, false);
    }

    /** Returns the most bytes that {@link QueuePair#putInline} takes, which is at least 8. */
    public int inlineLimit() {
        return inlineLimit;
    }

    /** Returns the most bytes in one request; longer transfers are split. */
    public long largestMessage() {
        return largestMessage;
    }

    /** Returns what the device's atomics are atomic against. */
    public Atomics atomics() {
        return atomics;
    }

    public boolean nativeAtomics() {
        return atomics != Atomics.NONE;
    }

    /** Returns whether {@link RemoteRegion#mapped()} gives a segment for a peer's {@link SharedMemory}. */
    public boolean mapsPeers() {
        return mapsPeers;
    }

    /** Returns whether {@link GpuMemory} can be registered. */
    public boolean gpuMemory() {
        return gpuMemory;
    }

    /** Returns whether no NIC is involved: the CPU or a GPU's driver copies the bytes, within one host. */
    public boolean copiesWithinHost() {
        return copiesWithinHost;
    }

    /** Returns whether the atomics of one queue pair take effect in the order of their posting, with no fence. */
    public boolean ordersAtomics() {
        return ordersAtomics;
    }

    /** Returns whether a queue pair may take a descriptor at each end, so that a job must keep some free for it. */
    public boolean socketPerQueuePair() {
        return socketPerQueuePair;
    }

    public Capabilities withSocketPerQueuePair(boolean socketPerQueuePair) {
        return new Capabilities(
                inlineLimit,
                largestMessage,
                atomics,
                mapsPeers,
                gpuMemory,
                copiesWithinHost,
                ordersAtomics,
                socketPerQueuePair);
    }

    public Capabilities withOrdersAtomics(boolean ordersAtomics) {
        return new Capabilities(
                inlineLimit,
                largestMessage,
                atomics,
                mapsPeers,
                gpuMemory,
                copiesWithinHost,
                ordersAtomics,
                socketPerQueuePair);
    }

    public Capabilities withAtomics(Atomics atomics) {
        return new Capabilities(
                inlineLimit,
                largestMessage,
                atomics,
                mapsPeers,
                gpuMemory,
                copiesWithinHost,
                ordersAtomics,
                socketPerQueuePair);
    }

    public Capabilities withMapsPeers(boolean mapsPeers) {
        return new Capabilities(
                inlineLimit,
                largestMessage,
                atomics,
                mapsPeers,
                gpuMemory,
                copiesWithinHost,
                ordersAtomics,
                socketPerQueuePair);
    }

    public Capabilities withGpuMemory(boolean gpuMemory) {
        return new Capabilities(
                inlineLimit,
                largestMessage,
                atomics,
                mapsPeers,
                gpuMemory,
                copiesWithinHost,
                ordersAtomics,
                socketPerQueuePair);
    }

    public Capabilities withCopiesWithinHost(boolean copiesWithinHost) {
        return new Capabilities(
                inlineLimit,
                largestMessage,
                atomics,
                mapsPeers,
                gpuMemory,
                copiesWithinHost,
                ordersAtomics,
                socketPerQueuePair);
    }

    @Override
    public String toString() {
        return "inline " + inlineLimit + ", message " + largestMessage + ", atomics " + atomics
                + (mapsPeers ? ", maps peers" : "") + (gpuMemory ? ", GPU memory" : "");
    }
}
