package dev.gda.job.check;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.Arena;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class ShadowMemoryTest {
    private static final int RANKS = 3;
    private static final int BYTES = 4096;

    private final CheckedMemory memory = new CheckedMemory(
            "memory",
            Arena.ofAuto().allocate(BYTES, Long.BYTES),
            new LibraryRules(true, "quiet()", "barrier()", (_, _, old, _, _) -> old),
            false,
            RANKS,
            () -> {});

    /** However cells are split, joined and thinned out, the first race is the one that comparing all pairs finds. */
    @Test
    void findsWhatComparingAllPairsFinds() {
        int longest = 0;
        for (int seed = 0; seed < 500; seed++) {
            SplittableRandom random = new SplittableRandom(seed);
            ShadowMemory shadow = new ShadowMemory(RANKS, 1000);
            List<VectorClock> clocks = List.of(clock(0), clock(1), clock(2));
            List<MemoryAccess> all = new ArrayList<>();
            for (boolean raced = false; !raced && all.size() < 200; ) {
                VectorClock clock = clocks.get(random.nextInt(RANKS));
                for (VectorClock other : clocks) {
                    long[] times = new long[RANKS];
                    other.tick().addTo(times);
                    clock.learn(random.nextInt(4) > 0 ? times : new long[0]);
                }
                MemoryAccess access = anyAccess(random, 200, clock.tick());
                raced = all.stream()
                        .anyMatch(earlier -> earlier.start < access.end
                                && access.start < earlier.end
                                && earlier.conflictsWith(access)
                                && !earlier.isOrderedBefore(access));
                assertThat(shadow.add(access) != null).as("seed %d", seed).isEqualTo(raced);
                access.completion.witness(access.issued);
                shadow.settle(access);
                all.add(access);
            }
            longest = Math.max(longest, all.size());
        }
        assertThat(longest).isBetween(50, 200);
    }

    @Test
    void letsGoOfOldOperationsAndOfWhatTheyVouchFor() {
        int limit = 50;
        SplittableRandom random = new SplittableRandom(1);
        ShadowMemory shadow = new ShadowMemory(RANKS, limit);
        VectorClock clock = clock(0);
        List<WeakReference<Object>> old = new ArrayList<>();
        Completion epoch = new Completion();
        for (int i = 0; i < 20_000; i++) {
            Completion before = epoch;
            shadow.imply(epoch = new Completion(), before);
            MemoryAccess access = anyAccess(random, BYTES, clock.tick());
            access.shared = epoch;
            for (MemoryAccess oldest; (oldest = shadow.surplus()) != null; ) {
                shadow.forget(oldest);
            }
            shadow.add(access);
            shadow.settle(access);
            old.add(new WeakReference<>(access));
            old.add(new WeakReference<>(epoch));
        }
        System.gc();
        assertThat(old.stream().filter(reference -> !reference.refersTo(null)).count())
                .isBetween((long) limit, 4L * limit);
        assertThat(shadow.accessesTo(memory)).hasSizeBetween(1, limit + 1);
    }

    private MemoryAccess anyAccess(SplittableRandom random, int span, Moment moment) {
        AccessKind kind = AccessKind.values()[random.nextInt(AccessKind.values().length)];
        int bytes = kind.isOnWord() ? 4 << random.nextInt(2) : random.nextInt(1, 24);
        int offset = random.nextInt(span - bytes) & (kind.isOnWord() ? -bytes : -1);
        return new MemoryAccess(
                new AccessMessage(kind, 0, 0, offset, bytes),
                new MemoryAccess.Channel(moment.rank, 0),
                new CallSite(moment.rank, 0, "call", "line"),
                moment,
                memory);
    }

    private static VectorClock clock(int rank) {
        return new VectorClock(rank, RANKS);
    }
}
