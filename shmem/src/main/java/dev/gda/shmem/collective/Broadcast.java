package dev.gda.shmem.collective;

import java.lang.foreign.MemorySegment;

/** The broadcast algorithms. */
final class Broadcast {
    static final long PIPELINE_BYTES = 256 << 10;

    private final SendRecv sendRecv;
    private final HostLayout hosts;

    Broadcast(SendRecv sendRecv, HostLayout hosts) {
        this.sendRecv = sendRecv;
        this.hosts = hosts;
    }

    /** Sends the root's {@code data} to all, crossing to each other host once. */
    void run(MemorySegment data, long bytes, int root) {
        if (!hosts.twoLevels) {
            run(hosts.all, data, bytes, root);
            return;
        }
        int rootHost = hosts.hostOf(root);
        boolean besideRoot = hosts.hostOf(hosts.all.me) == rootHost;
        if (besideRoot) {
            run(hosts.neighbours, data, bytes, hosts.neighbours.placeOf(root));
        }
        if (hosts.leaders.me >= 0) {
            run(hosts.leaders, data, bytes, rootHost);
        }
        if (!besideRoot) {
            run(hosts.neighbours, data, bytes, 0);
        }
    }

    /** A binomial tree; or, once there are more pieces than members, a pipeline in which each sends the data once. */
    void run(RankRing ring, MemorySegment data, long bytes, int rootPlace) {
        int depth = ring.wrap(ring.me - rootPlace);
        if (ring.size > 2 && bytes > ring.size * PIPELINE_BYTES) {
            for (long at = 0; at < bytes + PIPELINE_BYTES; at += PIPELINE_BYTES) {
                if (depth > 0) {
                    sendRecv.receive(ring.rank(ring.me - 1), data, at, Math.min(PIPELINE_BYTES, bytes - at));
                }
                if (depth < ring.size - 1 && at > 0) {
                    long previous = at - PIPELINE_BYTES;
                    sendRecv.send(ring.rank(ring.me + 1), data, previous, Math.min(PIPELINE_BYTES, bytes - previous));
                }
                sendRecv.run();
            }
            return;
        }
        for (int distance = 1; distance < ring.size; distance *= 2) {
            if (depth < distance && depth + distance < ring.size) {
                sendRecv.send(ring.rank(ring.me + distance), data, 0, bytes).run();
            } else if (depth >= distance && depth < 2 * distance) {
                sendRecv.receive(ring.rank(ring.me - distance), data, 0, bytes).run();
            }
        }
    }
}
