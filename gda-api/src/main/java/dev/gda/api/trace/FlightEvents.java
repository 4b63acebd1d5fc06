package dev.gda.api.trace;

import dev.gda.api.PeerFailedException;
import jdk.jfr.Category;
import jdk.jfr.Description;
import jdk.jfr.Event;
import jdk.jfr.FlightRecorder;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.Timespan;
import org.jspecify.annotations.Nullable;

/**
 * Marks stalls and failures in a flight recording. A runtime image may lack {@code jdk.jfr}, and loading an event class
 * starts much of JFR, so only the nested classes name events, and they are loaded only once something records.
 */
public final class FlightEvents {
    private static final boolean PRESENT = ModuleLayer.boot()
            .findModule("jdk.jfr")
            .filter(FlightEvents.class.getModule()::canRead)
            .isPresent();

    private FlightEvents() {}

    /** {@code rank} is {@link PeerFailedException#NO_RANK} outside a job. */
    public static void stall(int rank, String what, long waitedNanos, boolean timedOut) {
        if (PRESENT && FlightRecorder.isInitialized()) {
            Stall.emit(rank, what, waitedNanos, timedOut);
        }
    }

    public static void failure(String subject, RuntimeException cause) {
        if (PRESENT && FlightRecorder.isInitialized()) {
            Failure.emit(subject, cause);
        }
    }

    @Name("dev.gda.Stall")
    @Label("Stall")
    @Category("GDA")
    @Description("A wait has lasted longer than the stall limit, or has reached the wait timeout")
    static final class Stall extends Event {
        @Label("Rank")
        int rank;

        @Label("Waiting For")
        @Nullable
        String waitingFor;

        @Label("Waited")
        @Timespan
        long waited;

        @Label("Timed Out")
        boolean timedOut;

        static void emit(int rank, String what, long waitedNanos, boolean timedOut) {
            Stall event = new Stall();
            event.rank = rank;
            event.waitingFor = what;
            event.waited = waitedNanos;
            event.timedOut = timedOut;
            event.commit();
        }
    }

    @Name("dev.gda.Failure")
    @Label("Failure")
    @Category("GDA")
    @Description("A rank or a queue pair has failed")
    static final class Failure extends Event {
        @Label("Subject")
        @Nullable
        String subject;

        @Label("Exception")
        @Nullable
        String exception;

        @Label("Message")
        @Nullable
        String message;

        static void emit(String subject, RuntimeException cause) {
            Failure event = new Failure();
            event.subject = subject;
            event.exception = cause.getClass().getName();
            event.message = cause.getMessage();
            event.commit();
        }
    }
}
