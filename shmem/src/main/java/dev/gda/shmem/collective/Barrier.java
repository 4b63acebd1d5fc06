package dev.gda.shmem.collective;

/** The dissemination barrier: within each host, among the hosts' leaders, and within each host again. */
final class Barrier {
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
        for (int distance = 1; distance < ring.size; distance *= 2) {
            steps.notice(ring.rank(ring.me + distance));
            steps.awaitNotice(ring.rank(ring.me - distance));
        }
    }
}
