package dev.gda.job;

import dev.gda.api.QueuePairCounters;
import dev.gda.proxy.ProxyCounters;
import java.util.List;

/**
 * What one rank's open queue pairs and proxies had done when {@link Job#counters} was called. Loads and stores on a
 * neighbour's mapped memory take no queue pair, and are not counted. Immutable.
 *
 * @param queuePairs those on which this rank posts, by peer; there may be several to one
 * @param proxies one for each device that is behind the proxy
 */
public record JobCounters(List<ToPeer> queuePairs, List<ProxyCounters> proxies) {
    /**
     * One queue pair.
     *
     * @param peer the job's number for the rank at the other end
     * @param counters what it has done
     */
    public record ToPeer(int peer, QueuePairCounters counters) {}

    public JobCounters {
        queuePairs = List.copyOf(queuePairs);
        proxies = List.copyOf(proxies);
    }
}
