package dev.gda.job.control;

import dev.gda.job.JobCounters;
import dev.gda.proxy.ProxyCounters;
import java.util.List;

/** The counters of a job, or of one layer on it. */
public record Counted(List<ToPeer> queuePairs, List<ProxyCounters> proxies) implements JobCounters {
    public Counted {
        queuePairs = List.copyOf(queuePairs);
        proxies = List.copyOf(proxies);
    }

    @Override
    public String toString() {
        return "JobCounters[queuePairs=" + queuePairs + ", proxies=" + proxies + "]";
    }
}
