package dev.gda.sim.nic;

import dev.gda.sim.queue.Fault;
import dev.gda.sim.queue.Wqe;
import org.jspecify.annotations.Nullable;

/** A request on its way from the send ring to the completion queue. Times are in nanoseconds. */
final class InFlightWqe {
    final Wqe request;

    /** When its next step may happen: sending, or once it is done, reporting. */
    long due;

    long reportDelay;

    /** How long the target lets a read or an atomic wait, while later requests overtake it. */
    int linger;

    /** A write sends the bytes from here to its end first, pauses, and then sends those before. */
    long cut;

    int pauseAtCut;

    /** The error that it meets in place of being sent. */
    @Nullable
    Fault plannedFault;

    /** Whether its next packet has its turn on the link, and when that packet then arrives. */
    boolean booked;

    long arrival;

    boolean started;
    long sent;
    boolean done;

    @Nullable
    Fault fault;

    InFlightWqe(Wqe request) {
        this.request = request;
    }

    void finish(long now, @Nullable Fault outcome) {
        if (!done) {
            done = true;
            fault = outcome;
            due = now + reportDelay;
        }
    }
}
