package dev.gda.job.fabric;

import dev.gda.api.Capabilities;
import dev.gda.api.os.HostLimits;
import dev.gda.job.Group;
import dev.gda.job.control.Messenger;
import java.util.stream.IntStream;

/**
 * Contexts connect to a peer at their first use of it, which cannot be refused on all ranks. So each call that sets
 * something up must leave the descriptors that those connections may take.
 */
public final class DescriptorCheck {
    /** A control link and a provider's own connection. */
    private static final int PER_NEW_PEER = 2;

    /** Where a provider opens a socket for each queue pair: one for the posts of each end. */
    private static final int PER_CONTEXT_AND_PEER = 2;

    /** The pinned memory of a staged connection, again for the posts of each end. */
    private static final int PER_STAGED_PEER = 2;

    private DescriptorCheck() {}

    /**
     * Throws on all ranks if one has too few. Collective.
     *
     * @param allShared whether all memory that peers address is the library's memory, which neighbours reach with no connection
     */
    public static void requireOnAll(Fabric fabric, String action, int contexts, boolean allShared) {
        if (contexts > 0 && !(allShared && fabric.routes().allMapped())) {
            fabric.setup().runOnAll("the check of descriptors", () -> require(fabric, action, contexts, allShared));
        }
    }

    /** As {@link #requireOnAll}, for a call that is this rank's alone. */
    public static void require(Fabric fabric, String action, int contexts, boolean allShared) {
        int[] peers = IntStream.range(0, fabric.group().size())
                .filter(peer -> !(allShared && fabric.routes().to(peer).cpuAtomics()))
                .toArray();
        HostLimits.require(action, 0, needed(fabric, contexts, peers));
    }

    /** Throws unless one context could connect to these peers. */
    public static void requireToConnect(Fabric fabric, String action, int[] peers) {
        HostLimits.require(action, 0, needed(fabric, 1, peers));
    }

    /** Returns how many descriptors the connections to these peers may yet take. */
    public static long needed(Fabric fabric, int contexts, int[] peers) {
        Group group = fabric.group();
        Messenger messenger = group.control().member().messenger;
        long newPeers = 0;
        long socketPeers = 0;
        long stagedPeers = 0;
        GpuDevices gpus = fabric.gpuDevices();
        for (int peer : peers) {
            Route route = fabric.routes().to(peer);
            int jobRank = group.jobRank(peer);
            newPeers += messenger.needsLinkTo(jobRank) ? 1 : 0;
            Capabilities device = fabric.routes().device(route.atomics()).capabilities();
            boolean direct = device.copiesWithinHost() && messenger.sharesProcessWith(jobRank);
            int staged = gpus != null && gpus.mayStage(group.rank(), peer) ? 1 : 0;
            socketPeers += device.socketPerQueuePair() && !direct ? 1 + staged : 0;
            stagedPeers += staged;
        }
        return PER_NEW_PEER * newPeers
                + (PER_CONTEXT_AND_PEER * socketPeers + PER_STAGED_PEER * stagedPeers) * contexts;
    }
}
