package dev.gda.sim.nic;

import dev.gda.api.Settings;
import dev.gda.sim.queue.Fault;
import dev.gda.sim.queue.Queues;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The state that the requester and the responder of a queue pair share. An error on either side fails both, as on
 * hardware. Use it with the NIC's lock held, except to read the failure.
 */
final class SimQpContext {
    final MemoryTable memory;
    final Queues queues;
    final SimAddress address;
    final FaultInjector faults;
    final Settings settings;

    /** Null until the queue pair is connected. */
    @Nullable
    SimAddress peer;

    private volatile @Nullable Fault failure;

    SimQpContext(MemoryTable memory, Queues queues, SimAddress address, FaultInjector faults, Settings settings) {
        this.settings = settings;
        this.memory = memory;
        this.queues = queues;
        this.address = address;
        this.faults = faults;
    }

    boolean hasFailed() {
        return failure != null;
    }

    @Nullable
    Fault failure() {
        return failure;
    }

    /** Call this before writing the error CQE, so that whoever sees that finds the diagnosis. */
    void fail(Fault fault) {
        if (failure == null) {
            failure = fault;
            LoggerFactory.getLogger(SimQpContext.class)
                    .debug("Queue pair {} fails with {}: {}", queues.send().id(), fault.status(), fault.detail());
        }
    }
}
