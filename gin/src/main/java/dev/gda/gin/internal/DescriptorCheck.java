package dev.gda.gin.internal;

import dev.gda.api.os.HostLimits;
import dev.gda.job.Group;
import dev.gda.job.control.Messenger;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.Route;

/**
 * Contexts connect to a peer at their first use of it, which cannot be refused on all ranks. So each call that sets
 * something up must leave the descriptors that those connections may take.
 */
final class DescriptorCheck {
    /** A control link and a provider's own connection. */
    private static final int PER_NEW_PEER = 2;

    /** A provider may open a socket for each queue pair: one for the posts of each end. */
    private static final int PER_CONTEXT_AND_PEER = 2;

    /** NICs and UCX open none, so a large job is not refused for what only a simulated one would need. */
    private static final int MOST_NETWORK_PEERS = 64;

    private DescriptorCheck() {}

    /**
     * Throws on all ranks if one has too few. Collective.
     *
     * @param allShared whether all windows are the library's memory, which neighbours reach with no connection
     */
    static void require(Fabric fabric, String action, int contexts, boolean allShared) {
        if (contexts > 0 && !(allShared && fabric.routes().allMapped())) {
            fabric.setup()
                    .runOnAll(
                            "the check of descriptors",
                            () -> HostLimits.require(action, 0, needed(fabric, contexts, allShared)));
        }
    }

    private static long needed(Fabric fabric, int contexts, boolean allShared) {
        Group group = fabric.group();
        Messenger messenger = group.control().member().messenger;
        long newPeers = 0;
        long neighbours = 0;
        long networkPeers = 0;
        for (int peer = 0; peer < group.size(); peer++) {
            Route route = fabric.routes().to(peer);
            if (allShared && route.cpuAtomics()) {
                continue;
            }
            int jobRank = group.jobRank(peer);
            newPeers += messenger.needsLinkTo(jobRank) ? 1 : 0;
            if (!fabric.routes().device(route.atomics()).capabilities().copiesWithinHost()) {
                networkPeers++;
            } else if (!messenger.sharesProcessWith(jobRank)) {
                neighbours++;
            }
        }
        return PER_NEW_PEER * newPeers
                + PER_CONTEXT_AND_PEER * (neighbours + Math.min(networkPeers, MOST_NETWORK_PEERS)) * contexts;
    }
}
