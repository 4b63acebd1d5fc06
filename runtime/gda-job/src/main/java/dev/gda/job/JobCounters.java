package dev.gda.job;

import dev.gda.api.QueuePairCounters;
import dev.gda.proxy.ProxyCounters;
import java.util.List;

/**
 * What one rank's open queue pairs and proxies had done when {@link Job#counters} was called. Loads and stores on a
 * neighbour's mapped memory take no queue pair, and are not counted. Immutable.
 */
public sealed interface JobCounters permits CounterSnapshot {
    /**
     * One queue pair. Immutable.
     *
     * @param peer the job's number for the rank at the other end
     * @param counters what it has done
     */
    record ToPeer(int peer, QueuePairCounters counters) {}

    /** Returns those on which this rank posts, by peer. There may be several to one. */
    List<ToPeer> queuePairs();

    /** Returns one for each device that is behind the proxy. */
    List<ProxyCounters> proxies();
}
