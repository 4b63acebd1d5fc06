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

    private static final int MAPS_PEERS = 1;
    private static final int GPU_MEMORY = 2;
    private static final int COPIES_WITHIN_HOST = 4;
    private static final int ORDERS_ATOMICS = 8;
    private static final int SOCKET_PER_QUEUE_PAIR = 16;

    private final int inlineLimit;
    private final long largestMessage;
    private final Atomics atomics;
    private final int flags;

    private Capabilities(int inlineLimit, long largestMessage, Atomics atomics, int flags) {
        if (inlineLimit < Long.BYTES || largestMessage < inlineLimit) {
            throw new IllegalArgumentException("A device must take 8 bytes inline and as much in a message, not "
                    + inlineLimit + " and " + largestMessage);
        }
        this.inlineLimit = inlineLimit;
        this.largestMessage = largestMessage;
        this.atomics = atomics;
        this.flags = flags;
    }

    /** Describes a device that maps no peers and takes no GPU memory. */
    public static Capabilities of(int inlineLimit, long largestMessage, Atomics atomics) {
        return new Capabilities(inlineLimit, largestMessage, atomics, 0);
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
        return has(MAPS_PEERS);
    }

    /** Returns whether {@link GpuMemory} can be registered. */
    public boolean gpuMemory() {
        return has(GPU_MEMORY);
    }

    /** Returns whether no NIC is involved: the CPU or a GPU's driver copies the bytes, within one host. */
    public boolean copiesWithinHost() {
        return has(COPIES_WITHIN_HOST);
    }

    /** Returns whether the atomics of one queue pair take effect in the order of their posting, with no fence. */
    public boolean ordersAtomics() {
        return has(ORDERS_ATOMICS);
    }

    /** Returns whether a queue pair may take a descriptor at each end, so that a job must keep some free for it. */
    public boolean socketPerQueuePair() {
        return has(SOCKET_PER_QUEUE_PAIR);
    }

    public Capabilities withSocketPerQueuePair(boolean socketPerQueuePair) {
        return with(SOCKET_PER_QUEUE_PAIR, socketPerQueuePair);
    }

    public Capabilities withOrdersAtomics(boolean ordersAtomics) {
        return with(ORDERS_ATOMICS, ordersAtomics);
    }

    public Capabilities withAtomics(Atomics atomics) {
        return new Capabilities(inlineLimit, largestMessage, atomics, flags);
    }

    public Capabilities withMapsPeers(boolean mapsPeers) {
        return with(MAPS_PEERS, mapsPeers);
    }

    public Capabilities withGpuMemory(boolean gpuMemory) {
        return with(GPU_MEMORY, gpuMemory);
    }

    public Capabilities withCopiesWithinHost(boolean copiesWithinHost) {
        return with(COPIES_WITHIN_HOST, copiesWithinHost);
    }

    @Override
    public String toString() {
        return "inline " + inlineLimit + ", message " + largestMessage + ", atomics " + atomics
                + (mapsPeers() ? ", maps peers" : "") + (gpuMemory() ? ", GPU memory" : "");
    }

    private boolean has(int flag) {
        return (flags & flag) != 0;
    }

    private Capabilities with(int flag, boolean on) {
        return new Capabilities(inlineLimit, largestMessage, atomics, on ? flags | flag : flags & ~flag);
    }
}
