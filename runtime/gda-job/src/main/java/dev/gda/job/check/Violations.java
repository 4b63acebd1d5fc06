package dev.gda.job.check;

import dev.gda.job.CheckFailedException;
import dev.gda.job.control.Member;
import org.jspecify.annotations.Nullable;

/** The first mistake of this rank's, from when it is found until a call has thrown it. Thread-safe. */
final class Violations {
    private final Member member;
    private volatile @Nullable String report;
    private long notedAt;
    private @Nullable Thread thrownOn;

    Violations(Member member) {
        this.member = member;
    }

    synchronized void note(String found) {
        if (report == null) {
            notedAt = System.nanoTime();
            report = found;
        }
    }

    /** Throws the mistake, and fails the job, unless a call has done that. */
    void throwIfFound() {
        if (report != null) {
            throwUnless(false);
        }
    }

    /** Throws a mistake that the caller has found, or an earlier one. */
    RuntimeException fail(String found) {
        note(found);
        throwIfFound();
        return new CheckFailedException(found);
    }

    /** For a close: another thread's exception may have been swallowed, and the program must not end as if all were well. */
    void throwIfUnseen() {
        throwUnless(true);
    }

    /** Fails the job for a rank that makes no further call, perhaps because of its mistake. */
    synchronized void abortIfIgnored(long nanos) {
        if (report != null && thrownOn == null && System.nanoTime() - notedAt > nanos) {
            notedAt = Long.MAX_VALUE / 2 + System.nanoTime();
            member.abort(report);
        }
    }

    private synchronized void throwUnless(boolean seenByCaller) {
        String found = report;
        if (found != null && (thrownOn == null || (seenByCaller && !thrownOn.equals(Thread.currentThread())))) {
            thrownOn = Thread.currentThread();
            member.abort(found);
            throw new CheckFailedException(found);
        }
    }
}
