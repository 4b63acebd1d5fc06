package dev.gda.job.endpoint;

import dev.gda.api.QueuePairOptions;
import dev.gda.job.fabric.Fabric;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;

/** The endpoints of all contexts on one fabric, for what concerns them all whichever threads use them. Thread-safe. */
public final class EndpointRegistry {
    private static final long LOSS_CHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(200);

    private final Fabric fabric;
    private final List<Endpoints> contexts = new CopyOnWriteArrayList<>();
    private final ClosedLosses closedLosses = new ClosedLosses();

    // Two clocks, so that the one kind of check cannot keep the other from its turn.
    private volatile long lastCheck = System.nanoTime();
    private volatile long lastCheckOfUnreported = lastCheck;

    public EndpointRegistry(Fabric fabric) {
        this.fabric = fabric;
    }

    /** Returns a new context's endpoints. */
    public Endpoints open(Threading threading, QueuePairOptions sizes) {
        Endpoints endpoints = new Endpoints(fabric, threading, sizes, this::remove);
        contexts.add(endpoints);
        return endpoints;
    }

    /**
     * Throws if a post of any context has failed, since its answer will never come. Every wait and poll on memory
     * calls it, outside any context's lock. It looks only a few times a second.
     */
    public void pollForLoss() {
        if (!fabric.connections().isUsed()) {
            return;
        }
        long now = System.nanoTime();
        closedLosses.poll(now);
        if (now - lastCheck >= LOSS_CHECK_NANOS) {
            try {
                contexts.forEach(endpoints -> endpoints.requireNoLoss(true));
            } catch (RuntimeException loss) {
                closedLosses.endWait();
                throw loss;
            }
            lastCheck = System.nanoTime(); // not after a loss, of which every other waiting thread must learn too
        }
    }

    /** As {@link #pollForLoss}, for a collective, which a program that has caught the loss may go on with. */
    public void pollForUnreportedLoss() {
        if (fabric.connections().isUsed() && System.nanoTime() - lastCheckOfUnreported >= LOSS_CHECK_NANOS) {
            contexts.forEach(endpoints -> endpoints.requireNoLoss(false));
            lastCheckOfUnreported = System.nanoTime();
        }
    }

    /** Waits until nothing that any thread has posted, or is just posting, can still land or read local memory. */
    public void drain() {
        contexts.forEach(Endpoints::drain);
    }

    private void remove(Endpoints endpoints) {
        RuntimeException loss = endpoints.loss();
        if (contexts.remove(endpoints) && loss != null) {
            closedLosses.add(loss);
        }
    }
}
