package dev.gda.shmem.collective;

/** The dissemination barrier: within each host, among the hosts' leaders, and within each host again. */
final class Barrier {
    /** Stores to several neighbours overlap, so fewer rounds with more in each are quicker. Packets do not. */
    private static final int MAPPED_RADIX = 4;

    private final StepBuffer steps;
    private final HostLayout hosts;

    Barrier(StepBuffer steps, HostLayout hosts) {
        this.steps = steps;
        this.hosts = hosts;
    }

    void sync() {
        if (!hosts.twoLevels) {
            disseminate(hosts.all);
            return;
        }
        disseminate(hosts.neighbours);
        if (hosts.leaders.me >= 0) {
            disseminate(hosts.leaders);
        }
        disseminate(hosts.neighbours);
    }

    private void disseminate(RankRing ring) {
        int radix = hosts.isMapped(ring) ? MAPPED_RADIX : 2;
        for (int distance = 1; distance < ring.size; distance *= radix) {
            int reach = Math.min(radix * distance, ring.size);
            for (int hop = distance; hop < reach; hop += distance) {
                steps.notice(ring.rank(ring.ahead(hop)));
            }
            for (int hop = distance; hop < reach; hop += distance) {
                steps.awaitNotice(ring.rank(ring.behind(hop)));
            }
        }
    }
}
