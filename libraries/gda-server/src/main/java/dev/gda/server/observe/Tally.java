package dev.gda.server.observe;

import dev.gda.server.NodeCounter;
import java.util.Collections;
import java.util.EnumMap;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/** The counters of a node, or of a connection, which also add to its node's. Thread-safe. */
public final class Tally {
    private final Map<NodeCounter, LongAdder> counts = new EnumMap<>(NodeCounter.class);
    private final @Nullable Tally whole;

    public Tally(@Nullable Tally whole) {
        this.whole = whole;
        for (NodeCounter counter : NodeCounter.values()) {
            counts.put(counter, new LongAdder());
        }
    }

    @SuppressWarnings("NullAway") // every counter is there
    public void add(NodeCounter counter, long change) {
        counts.get(counter).add(change);
        if (whole != null) {
            whole.add(counter, change);
        }
    }

    public Map<NodeCounter, Long> snapshot() {
        Map<NodeCounter, Long> values = new EnumMap<>(NodeCounter.class);
        counts.forEach((counter, count) -> values.put(counter, count.sum()));
        return Collections.unmodifiableMap(values);
    }
}
