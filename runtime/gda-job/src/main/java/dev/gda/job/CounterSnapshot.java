package dev.gda.job;

import dev.gda.proxy.ProxyCounters;
import java.util.List;

/** A job's counters at one moment. */
record CounterSnapshot(List<ToPeer> queuePairs, List<ProxyCounters> proxies) implements JobCounters {}
