package dev.gda.job.fabric;

import dev.gda.api.GdaException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.os.Threads;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.control.Member;
import dev.gda.job.control.MeshGroup;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * The meetings at which members give up a fabric, or something on it, while their job goes on. One may have come because of an exception, and
 * the others may be waiting for something that it will never send; it then fails, so that their waits end.
 */
final class Parting {
    private static final long CHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(500);
    private static final long LEAVING = -1;

    private final MeshGroup group;
    private final Waiter waiter;
    private final String service;
    private final Runnable stopServing;
    private volatile boolean leaving;

    Parting(MeshGroup group, Waiter waiter) {
        this.group = group;
        this.waiter = waiter;
        this.service = "parting " + group.newName();
        this.stopServing = group.job()
                .messenger()
                .serve(
                        service,
                        (_, _) -> new WireWriter()
                                .putLong(leaving ? LEAVING : waiter.stalledNanos())
                                .toBytes());
    }

    /** The last meeting. */
    void leave(String call) {
        try {
            meet(call, () -> group.allGather(call, new byte[0]));
        } catch (PeerFailedException e) {
            // Nobody waits for a group that has lost a member.
        } catch (GdaException e) {
            group.job().abort(String.valueOf(e.getMessage()));
            throw e;
        }
    }

    void meet(String call, Runnable collective) {
        leaving = true;
        Thread watchdog = Threads.startDaemon("gda-parting", () -> watch(call));
        try {
            collective.run();
        } finally {
            leaving = false;
            watchdog.interrupt();
            Threads.join(watchdog);
        }
    }

    /** For a meeting that waits on memory, and so needs no watchdog. */
    void failIfAllAreStuck(String call) {
        long limit = Waiter.nanos(group.job().settings().get(Member.DEADLOCK));
        if (limit > 0 && waiter.stalledNanos() >= limit && othersAreStuck(limit)) {
            fail(call);
        }
    }

    void stopServing() {
        stopServing.run();
    }

    private void watch(String call) {
        Duration limit = group.job().settings().get(Member.DEADLOCK);
        try {
            while (leaving && !limit.isZero()) {
                LockSupport.parkNanos(CHECK_NANOS);
                if (leaving && othersAreStuck(Waiter.nanos(limit))) {
                    fail(call);
                    return;
                }
            }
        } catch (GdaException | IllegalStateException goneOrDone) {
            // The meeting ends by itself in either case.
        }
    }

    private void fail(String call) {
        group.job()
                .abort("it is in " + call + ", perhaps because of an exception, and all the others are waiting. If"
                        + " another thread would have ended the wait, raise GDA_DEADLOCK.");
    }

    private boolean othersAreStuck(long limitNanos) {
        boolean any = false;
        for (int peer = 0; peer < group.size(); peer++) {
            if (peer == group.rank()) {
                continue;
            }
            long stalled = group.job()
                    .messenger()
                    .request(group.jobRank(peer), service, new WireWriter())
                    .getLong();
            if (stalled != LEAVING && stalled < limitNanos) {
                return false;
            }
            any |= stalled != LEAVING;
        }
        return any;
    }
}
