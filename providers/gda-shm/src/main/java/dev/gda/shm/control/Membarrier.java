package dev.gda.shm.control;

import dev.gda.api.GdaException;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Threads;
import java.lang.invoke.VarHandle;

/**
 * A full fence on behalf of all processes that have enrolled, by {@code membarrier}. A rare deregistration pays for it,
 * so that each put need not pay for a fence of its own. Where the kernel or a sandbox refuses it, puts do fence.
 */
public final class Membarrier implements AutoCloseable {
    private static final int QUERY = 0;
    private static final int GLOBAL_EXPEDITED = 2;
    private static final int REGISTER_GLOBAL_EXPEDITED = 4;
    private static final int UNKNOWN = -1;

    private final int call = switch (System.getProperty("os.arch", "")) {
        case "amd64" -> 324;
        case "aarch64", "riscv64" -> 283;
        default -> UNKNOWN;
    };
    private final boolean available;
    private final Thread enrolment;
    private volatile boolean enrolled;

    public Membarrier() {
        int commands = call == UNKNOWN ? 0 : Libc.call("syscall", call, QUERY);
        available = commands > 0 && (commands & GLOBAL_EXPEDITED) != 0;
        // Enrolling sleeps for a grace period of the kernel, which start-up need not wait for.
        enrolment = Threads.startDaemon("gda-shm-enrolment", this::enrol);
    }

    /** Tells whether {@link #issue} reaches other threads. */
    public boolean isAvailable() {
        return available;
    }

    /** Tells whether others' barriers reach this process. */
    public boolean isEnrolled() {
        return enrolled;
    }

    public void issue() {
        VarHandle.fullFence();
        int result = available ? Libc.call("syscall", call, GLOBAL_EXPEDITED) : 0;
        if (result < 0) {
            throw new GdaException("Cannot make sure that peers have stopped writing: membarrier failed with "
                    + Libc.describe(result) + ". Allow it in the sandbox, or deny it from the start.");
        }
    }

    @Override
    public void close() {
        Threads.join(enrolment);
    }

    private void enrol() {
        enrolled = available && Libc.call("syscall", call, REGISTER_GLOBAL_EXPEDITED) == 0;
    }
}
