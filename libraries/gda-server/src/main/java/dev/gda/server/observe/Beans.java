package dev.gda.server.observe;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicLong;

/** Publishes a node's tallies as MBeans, in the background, since a JVM's first takes a tenth of a second. Thread-safe. */
public final class Beans {
    private static final boolean HAS_JMX =
            ModuleLayer.boot().findModule("java.management").isPresent();

    private final String node;
    private final Executor executor;
    private final AtomicLong connections = new AtomicLong();

    public Beans(long node, Executor executor) {
        this.node = "node=" + Long.toHexString(node);
        this.executor = executor;
    }

    /** Returns what withdraws it, like the next. */
    public Runnable publishNode(Tally tally) {
        return publish(tally, "dev.gda:type=Node," + node);
    }

    public Runnable publishConnection(Tally tally, String address) {
        return publish(
                tally,
                "dev.gda:type=Connection," + node + ",peer=\"" + address + "\",number="
                        + connections.incrementAndGet());
    }

    private Runnable publish(Tally tally, String name) {
        if (!HAS_JMX) {
            return () -> {};
        }
        CompletableFuture<Boolean> withdrawn = new CompletableFuture<>();
        var _ = CompletableFuture.supplyAsync(() -> TallyBean.register(tally, name), executor)
                .thenAcceptBoth(withdrawn, (unregister, _) -> unregister.run());
        return () -> withdrawn.complete(true);
    }
}
