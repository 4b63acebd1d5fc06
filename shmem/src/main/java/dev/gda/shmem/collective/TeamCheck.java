package dev.gda.shmem.collective;

import dev.gda.job.check.Checker;
import dev.gda.job.fabric.Fabric;
import dev.gda.shmem.PendingCollective;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Tells the check of one team's collectives. Each orders what came before it on any member, and completes nothing. */
final class TeamCheck {
    private final Checker checker;
    private final Fabric fabric;
    private final int[] worldPes;
    private final String name;
    private Checker.@Nullable Meeting present;

    /** {@code number} is one that the team's first member has given to nothing else. */
    TeamCheck(Checker checker, Fabric fabric, int[] worldPes, int number) {
        this.checker = checker;
        this.fabric = fabric;
        this.worldPes = worldPes;
        this.name = "team " + number;
    }

    void enter() {
        present = arrive();
        present.block();
    }

    /** Does nothing after a collective that runs in the background. One that has thrown has ended the job. */
    void leave() {
        Checker.Meeting meeting = present;
        if (meeting == null) {
            return;
        }
        present = null;
        try {
            if (!fabric.failure().hasEnded()) {
                meeting.depart();
            }
        } finally {
            meeting.unblock();
        }
    }

    /** Poisons a non-blocking collective's dest, and returns what to run in place of {@code fill}. */
    Runnable poison(MemorySegment dest, MemorySegment source, Runnable fill) {
        Runnable release = checker.poison(dest);
        Runnable verify = checker.freeze(source); // in place, that is the poison
        return () -> {
            release.run();
            verify.run();
            fill.run();
        };
    }

    /** Returns a collective that orders nothing until its caller has seen it end. */
    PendingCollective started(PendingCollective call) {
        Checker.Meeting meeting = arrive();
        return new PendingCollective() {
            @Override
            public boolean test() {
                if (!call.test()) {
                    checker.idle();
                    return false;
                }
                meeting.depart();
                return true;
            }

            @Override
            public void await() {
                meeting.block();
                try {
                    call.await();
                    meeting.depart();
                } finally {
                    meeting.unblock();
                }
            }
        };
    }

    private Checker.Meeting arrive() {
        return checker.arrive(fabric, worldPes[0], name, worldPes.length);
    }
}
