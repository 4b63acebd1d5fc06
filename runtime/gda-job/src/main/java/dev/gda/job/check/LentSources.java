package dev.gda.job.check;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.gda.job.check.CheckLinks.Request;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.SequencedSet;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * The sources of one context's puts, from the call until they are free again. A source is compared with what was sent
 * when it is released, and also before this rank first learns anything of others: an answer from the target may prove
 * that the put has landed, and from then on a change is no mistake. Thread-safe.
 */
final class LentSources {
    private static final int MOST = 1 << 14;
    private static final int PIECE = 256 << 10;

    /** One put's source. */
    static final class Loan {
        final CallSite site;
        final MemorySegment source;
        final long offset;
        final long bytes;
        final int target;
        final CheckedMemory dest;
        final long destOffset;
        final CRC32C sent = new CRC32C();

        /** The time of the put's first message. */
        long time;

        int counter = -1;

        @Nullable
        Runnable onRelease;

        Loan(CallSite site, MemorySegment source, long offset, long bytes, int target, CheckedMemory dest, long at) {
            this.site = site;
            this.source = source;
            this.offset = offset;
            this.bytes = bytes;
            this.target = target;
            this.dest = dest;
            this.destOffset = at;
        }

        boolean hasChanged() {
            if (!source.isAccessibleBy(Thread.currentThread())) {
                return false; // only its own thread can tell
            }
            CRC32C now = new CRC32C();
            try {
                for (long done = 0; done < bytes; done += PIECE) {
                    now.update(source.asSlice(offset + done, Math.min(PIECE, bytes - done))
                            .toArray(JAVA_BYTE));
                }
            } catch (IllegalStateException freed) {
                return true;
            }
            return now.getValue() != sent.getValue();
        }
    }

    private final CheckLinks links;
    private final CheckLinks.Waits waits;
    private final Violations violations;
    private final CallSites sites;
    private final ReentrantLock lock = new ReentrantLock();
    private final SequencedSet<Loan> loans = new LinkedHashSet<>();
    private final SequencedSet<Loan> fresh = new LinkedHashSet<>();
    private volatile boolean anyFresh;

    LentSources(CheckLinks links, CheckLinks.Waits waits, Violations violations, CallSites sites) {
        this.links = links;
        this.waits = waits;
        this.violations = violations;
        this.sites = sites;
    }

    void add(Loan loan) {
        lock.lock();
        try {
            loans.add(loan);
            fresh.add(loan);
            anyFresh = true;
            if (loans.size() > MOST) {
                release(loans.stream().limit(MOST / 2).toList());
            }
        } finally {
            lock.unlock();
        }
    }

    /** Releases up to {@code most} of the chosen sources, oldest first, and returns whether there were any. */
    boolean release(Predicate<Loan> chosen, long most) {
        lock.lock();
        try {
            List<Loan> released = loans.stream().filter(chosen).limit(most).toList();
            release(released);
            return !released.isEmpty();
        } finally {
            lock.unlock();
        }
    }

    void beforeLearning() {
        if (!anyFresh || waits.failure().hasEnded()) {
            return;
        }
        lock.lock();
        try {
            List<Loan> unseen = new ArrayList<>(fresh);
            fresh.clear();
            anyFresh = false;
            verify(unseen);
        } finally {
            lock.unlock();
        }
    }

    private void release(List<Loan> released) {
        verify(released);
        for (Loan loan : released) {
            loans.remove(loan);
            fresh.remove(loan);
            if (loan.onRelease != null) {
                loan.onRelease.run();
            }
        }
    }

    private void verify(List<Loan> some) {
        Map<Integer, List<Loan>> changed =
                some.stream().filter(Loan::hasChanged).collect(Collectors.groupingBy(loan -> loan.target));
        changed.forEach((target, suspects) -> {
            long[] times = suspects.stream().mapToLong(loan -> loan.time).toArray();
            long early = links.ask(target, Request.LANDED, out -> Times.write(out.putInt(0), times))
                    .await(waits);
            if (early != CheckedTarget.ALL_LANDED) {
                throw violations.fail(describe(suspects.get((int) early)));
            }
        });
    }

    private String describe(Loan loan) {
        String change = loan.source.scope().isAlive() ? "changed" : "freed";
        return "The source of a put was " + change + " before the put had completed:"
                + loan.site.describe("sends " + CheckedMemory.range(loan.offset, loan.bytes) + " of its source to "
                        + CheckedMemory.range(loan.destOffset, loan.bytes) + " of " + loan.dest.name + " on rank "
                        + loan.target)
                + sites.ofCaller().describe("finds it " + change) + "\nMissing: " + loan.dest.rules.flush()
                + " on the put's context, before the source is " + change + ".";
    }
}
