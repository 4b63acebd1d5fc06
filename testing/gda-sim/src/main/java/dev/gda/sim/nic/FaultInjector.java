package dev.gda.sim.nic;

import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.api.concurrent.Waiter;
import dev.gda.sim.nic.SimSettings.AtomicsMode;
import dev.gda.sim.queue.Fault;
import dev.gda.sim.queue.Wqe;
import java.util.SplittableRandom;

/**
 * The delays, reorderings and errors of one queue pair. All are drawn when a request is fetched, so they depend on the
 * seed and on the sequence of requests, not on timing.
 */
final class FaultInjector {
    private static final int LONGEST_HOLD_NANOS = 300_000;

    final boolean losesWrites;
    final boolean reorders;
    final AtomicsMode atomics;
    final long patienceNanos;
    private final long delayNanos;
    private final Status status;
    private final long faultAfter;
    private final int faultOneIn;
    private final SplittableRandom random;
    private long requests;

    FaultInjector(Settings settings, int rail, int queuePair) {
        losesWrites = settings.get(SimSettings.BROKEN);
        reorders = settings.get(SimSettings.REORDER);
        atomics = SimSettings.atomicsOf(settings, rail);
        long patience = Waiter.nanos(settings.get(SimSettings.PATIENCE));
        patienceNanos = patience == 0 ? Long.MAX_VALUE : patience;
        delayNanos = settings.get(SimSettings.DELAY).toNanos();
        status = settings.get(SimSettings.FAULT);
        faultAfter = settings.get(SimSettings.FAULT_AFTER);
        faultOneIn = settings.get(SimSettings.FAULT_ONE_IN);
        long seed = new SplittableRandom(settings.get(SimSettings.SEED)).nextLong();
        random = new SplittableRandom(seed ^ ((long) rail << Integer.SIZE | queuePair));
    }

    /** Errors are not injected within one NIC, where the provider's self-test runs. */
    InFlightWqe plan(Wqe request, long now, SimAddress from, SimAddress to) {
        InFlightWqe transfer = new InFlightWqe(request);
        transfer.due = now + delay() + hold();
        transfer.reportDelay = delay();
        if (request.kind.fetches()) {
            transfer.linger = hold();
        } else if (reorders && request.kind == Wqe.Kind.WRITE && request.length > Long.BYTES) {
            // The cut is at an aligned word of the target, since words land whole.
            long cut = random.nextLong(request.length);
            transfer.cut = Math.max(0, cut - ((request.remoteAddress + cut) & (Long.BYTES - 1)));
            transfer.pauseAtCut = random.nextInt(8) == 0 ? hold() : 0;
        }
        boolean injected = requests++ == faultAfter || (faultOneIn > 0 && random.nextInt(faultOneIn) == 0);
        String unreachable = Cables.whyUnreachable(from, to);
        if (request.fault != null) {
            transfer.plannedFault = request.fault;
        } else if (unreachable != null) {
            transfer.plannedFault = new Fault(Status.RETRIES_EXCEEDED, unreachable);
        } else if (injected && from.nic() != to.nic()) {
            transfer.plannedFault =
                    new Fault(status, "injected after " + (requests - 1) + " requests, as gda.sim.fault asks");
        } else if (request.kind.isAtomic()
                && (atomics == AtomicsMode.FAILING
                        || atomics == AtomicsMode.ABSENT
                        || (atomics == AtomicsMode.LOCAL && !from.host().equals(to.host())))) {
            transfer.plannedFault = new Fault(Status.REMOTE_INVALID_REQUEST, "atomics fail, as gda.sim.atomics asks");
        }
        return transfer;
    }

    private long delay() {
        return delayNanos == 0 ? 0 : random.nextLong(delayNanos / 2, delayNanos + 1) / 2;
    }

    private int hold() {
        return reorders && random.nextBoolean() ? random.nextInt(LONGEST_HOLD_NANOS) : 0;
    }
}
