package dev.gda.shm.queue;

import dev.gda.api.base.RegionTable;
import dev.gda.api.os.Ticket;
import dev.gda.shm.control.Membarrier;
import dev.gda.shm.region.LocalRegion;
import dev.gda.shm.region.PeerRegion;
import dev.gda.shm.region.RegionContext;
import java.time.Duration;

/**
 * What a device's queue pairs use of it.
 *
 * @param agent the way for peers to this device's agent
 * @param attaches whether to try cross-memory attach
 */
public record DeviceResources(
        RegionContext regions,
        RegionTable<LocalRegion> locals,
        RegionTable<PeerRegion> imports,
        Membarrier barrier,
        SplitCopier copier,
        Ticket agent,
        boolean attaches,
        Duration liveness) {

    public static final int INLINE_LIMIT = 256;
}
