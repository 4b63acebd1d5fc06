package dev.gda.sim.nic;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/** Counts the requests that this process's NICs have sent along one path. Thread-safe. */
public final class TrafficMeter {
    /** See {@code Traffic}. */
    public record Path(String label, String host, int nic, String peerHost, int peerNic) {}

    private static final Map<Path, TrafficMeter> ALL = new ConcurrentHashMap<>();

    public final Path path;
    public final AtomicLong requests = new AtomicLong();
    public final AtomicLong bytes = new AtomicLong();

    private TrafficMeter(Path path) {
        this.path = path;
    }

    public static Collection<TrafficMeter> all() {
        return List.copyOf(ALL.values());
    }

    static TrafficMeter of(String label, SimAddress from, SimAddress to) {
        return ALL.computeIfAbsent(new Path(label, from.host(), from.rail(), to.host(), to.rail()), TrafficMeter::new);
    }

    void count(long length) {
        bytes.addAndGet(length);
        requests.incrementAndGet();
    }
}
