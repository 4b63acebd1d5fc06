package dev.gda.gpu.fabric;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.control.Member;
import dev.gda.job.fabric.Fabric;
import java.util.function.LongPredicate;

/**
 * Waits until the neighbours' kernels are done with this rank's memory. They reach it by plain stores, which
 * deregistering does not stop, and after a failure no collective can say that they have ended. Thread-safe.
 */
final class NeighbourKernels {
    /** In place of a window's number: all of a fabric's memory. */
    static final long EVERYTHING = -1;

    private final Fabric fabric;
    private final String service;

    /** Every rank makes one, in the same order. */
    NeighbourKernels(Fabric fabric) {
        this.fabric = fabric;
        this.service = "kernels " + fabric.group().control().newName();
    }

    /** Tells the neighbours whether this rank's kernels may still use a window, until the result is run. */
    Runnable serve(LongPredicate mayUse) {
        return member().messenger
                .serve(service, (_, request) -> new WireWriter().putBoolean(mayUse.test(request.getLong())));
    }

    void awaitDoneWith(long window) {
        Waiter waiter = fabric.waiter();
        for (int peer = 0; peer < fabric.group().size(); peer++) {
            int jobRank = fabric.group().jobRank(peer);
            boolean maps =
                    peer != fabric.group().rank() && fabric.routes().to(peer).mapped();
            for (long wait = Waiter.BEGIN; maps && mayUse(jobRank, window); ) {
                wait = waiter.pause(wait);
                wait = Waiter.needsReport(wait)
                        ? waiter.report(wait, "the kernels of rank " + jobRank + " to end")
                        : wait;
            }
        }
    }

    private boolean mayUse(int jobRank, long window) {
        try {
            return member().waits
                    .request(jobRank, service, new WireWriter().putLong(window))
                    .getBoolean();
        } catch (GdaException | IllegalStateException e) {
            if (e instanceof GdaTimeoutException || Thread.currentThread().isInterrupted()) {
                throw e;
            }
            return false; // that rank has failed, or has closed its end after its kernels
        }
    }

    private Member member() {
        return fabric.group().control().member();
    }
}
