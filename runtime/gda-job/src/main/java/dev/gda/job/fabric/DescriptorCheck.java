package dev.gda.job.fabric;

import dev.gda.api.Capabilities;
import dev.gda.api.os.HostLimits;
import dev.gda.job.Group;
import dev.gda.job.control.Messenger;
import java.util.function.Function;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;

/**
 * Contexts connect to a peer at their first use of it, which cannot be refused on all ranks. So each call that sets
 * something up must leave the descriptors that those connections may take.
 */
public final class DescriptorCheck {
    /** A control link and a provider's own connection. */
    private static final int PER_NEW_PEER = 2;

    /** Each end makes a connection for its own posts. */
    private static final int ENDS = 2;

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

    /** Throws unless one context, which has no connection to any of these peers, could connect to them. */
    public static void requireToConnect(Fabric fabric, String action, int[] peers) {
        HostLimits.require(action, 0, needed(fabric, peers, _ -> _ -> ENDS));
    }

    /** Returns how many descriptors so many contexts' connections to these peers may take, beyond those that are open. */
    public static long needed(Fabric fabric, int contexts, int[] peers) {
        return needed(fabric, peers, connections -> connections.toCome(contexts));
    }

    /** A queue pair takes a socket on some providers, and a staged one its pinned memory too. */
    private static long needed(Fabric fabric, int[] peers, Function<Connections, IntToLongFunction> toCome) {
        Group group = fabric.group();
        Messenger messenger = group.control().member().messenger;
        GpuDevices gpus = fabric.gpuDevices();
        IntToLongFunction plain = toCome.apply(fabric.connections());
        IntToLongFunction staged = gpus == null ? _ -> 0 : toCome.apply(gpus.connections);
        long needed = 0;
        for (int peer : peers) {
            int jobRank = group.jobRank(peer);
            Capabilities device =
                    fabric.routes().device(fabric.routes().to(peer).atomics()).capabilities();
            boolean direct = device.copiesWithinHost() && messenger.sharesProcessWith(jobRank);
            int sockets = device.socketPerQueuePair() && !direct ? 1 : 0;
            needed += (messenger.needsLinkTo(jobRank) ? PER_NEW_PEER : 0) + sockets * plain.applyAsLong(jobRank);
            if (gpus != null && gpus.mayStage(group.rank(), peer)) {
                needed += (sockets + 1) * staged.applyAsLong(jobRank);
            }
        }
        return needed;
    }
}
