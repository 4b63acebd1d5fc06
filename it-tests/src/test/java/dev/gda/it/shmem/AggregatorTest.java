package dev.gda.it.shmem;

import static dev.gda.it.shmem.Data.next;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.gda.api.GdaException;
import dev.gda.api.PeerFailedException;
import dev.gda.shmem.Aggregator;
import dev.gda.shmem.Compare;
import dev.gda.shmem.PendingCollective;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SymmetricLongs;
import dev.gda.shmem.Team;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class AggregatorTest {
    private static final int TABLE = 101;

    private record Update(int index, long amount) {}

    private record Lookup(int slot, int index) {}

    private record Found(int slot, long value, long padding, long morePadding) {}

    private record Everything(boolean z, byte b, short s, char c, int i, long j, float f, double d) {}

    private record Nothing() {}

    private record Named(int number, String name) {}

    @Setup.Everywhere
    void histogramAndGatherMatchASerialRun(Setup setup) {
        setup.launch(4, shmem -> matchSerialRun(shmem, pe -> pe == 1 ? 0 : Matrix.pick(15_000, 40_000)));
    }

    @Test
    void worksOnOnePe() {
        Setup.SHM.launch(1, shmem -> matchSerialRun(shmem, _ -> 30_000));
    }

    /** Hosts of unequal sizes make items take all three hops. */
    @Test
    @FullMatrixOnly
    void relaysAmongUnevenHosts() {
        int[] hosts = {0, 1, 0, 2, 1, 0};
        Setup.MIXED
                .onHosts(pe -> hosts[pe])
                .launch(
                        hosts.length,
                        shmem -> matchSerialRun(shmem, pe -> pe == 5 ? Matrix.pick(40_000, 150_000) : 500));
    }

    /** An item comes after what its sender had completed, and finish completes what handlers have put. */
    @Test
    void theCheckKnowsTheOrderThatItemsGive() {
        Setup.MIXED.checked().launch(4, shmem -> {
            SymmetricLongs words = shmem.mallocLongs(2);
            int third = (shmem.myPe() + 2) % 4;
            var aggregator = shmem.aggregator(Integer.class, pe -> words.set(pe, 1, words.get(pe, 0) + 1));
            words.set(third, 0, 100 + third);
            shmem.quiet();
            aggregator.push(next(shmem), third);
            aggregator.finish();
            assertThat(words.get(third, 1)).isEqualTo(101 + third);
        });
    }

    @Test
    @FullMatrixOnly
    void anOpenAggregatorDoesNotHideAMissingQuietFromTheCheck() {
        Setup.SHM.checked().launch(2, shmem -> {
            SymmetricLongs word = shmem.mallocLongs(1);
            shmem.aggregator(Long.class, _ -> {});
            word.set(next(shmem), 0, 1);
            Thread.sleep(200L * shmem.myPe());
            shmem.world().sync();
            assertThat(word.get(0)).isZero();
            shmem.world().sync();
        });
    }

    @Test
    void carriesEveryPrimitiveBoxedNumbersAndEmptyRecords() {
        Everything sent = new Everything(true, (byte) -2, (short) -3, '\ufffe', -5, Long.MIN_VALUE + 6, -0f, Math.PI);
        Setup.SHM.launch(2, shmem -> {
            List<Object> got = new ArrayList<>();
            try (var records = shmem.aggregator(Everything.class, got::add);
                    var halves = shmem.aggregator(long.class, Double.class, n -> n < 0 ? null : n / 2.0, got::add);
                    var empty = shmem.aggregator(Nothing.class, got::add)) {
                records.push(next(shmem), sent);
                halves.push(next(shmem), -1L);
                halves.push(next(shmem), 5L);
                empty.push(0, new Nothing());
                empty.push(1, new Nothing());
            }
            assertThat(got).containsExactlyInAnyOrder(sent, 2.5, new Nothing(), new Nothing());
        });
    }

    /** PE 1 is in the barrier, or finishing the other aggregator, long before PE 0 has room for all its items. */
    @Setup.OnEachPath
    @FullMatrixOnly
    void aPeThatWaitsForThePusherTakesItsItems(Setup setup) {
        int items = 100_000;
        setup.launch(2, shmem -> {
            long[] count = new long[1];
            Aggregator<Long> first = shmem.aggregator(Long.class, _ -> count[0]++);
            Aggregator<Long> second = shmem.aggregator(Long.class, _ -> count[0]++);
            for (Runnable meet : List.<Runnable>of(shmem::barrierAll, first::finish)) {
                for (long i = 0; shmem.myPe() == 0 && i < items; i++) {
                    second.push(1, i);
                }
                meet.run();
            }
            second.finish();
            assertThat(count[0]).isEqualTo(2L * items * shmem.myPe());
        });
    }

    @Setup.OnEachPath
    void aPeThatWaitsInAnotherWaySetsTheItemsAsideAndRunsNoHandler(Setup setup) {
        int items = 50_000;
        setup.launch(2, shmem -> {
            boolean pushes = shmem.myPe() == 0;
            SymmetricLongs words = shmem.mallocLongs(3);
            MemorySegment block = words.segment();
            Team other = shmem.world().splitStrided(0, 1, 2);
            long[] sum = new long[1];
            Aggregator<Long> aggregator = shmem.aggregator(Long.class, item -> sum[0] += item);
            Runnable test = () -> {
                while (!shmem.testLong(block, 8, Compare.EQ, 1)) {
                    Thread.yield();
                }
            };
            Runnable lock = () -> {
                shmem.lock(block, 16);
                shmem.unlock(block, 16);
            };
            if (pushes) {
                shmem.lock(block, 16);
            }
            shmem.barrierAll();
            for (Runnable meet : List.<Runnable>of(
                    pushes ? () -> words.set(1, 0, 1) : () -> words.waitUntil(0, Compare.EQ, 1),
                    pushes ? () -> words.set(1, 1, 1) : test,
                    pushes ? () -> shmem.unlock(block, 16) : lock,
                    other::sync)) {
                for (long i = 1; pushes && i <= items; i++) {
                    aggregator.push(1, i);
                }
                meet.run();
                assertThat(sum[0]).isZero();
            }
            aggregator.finish();
            assertThat(sum[0]).isEqualTo(pushes ? 0 : 4L * items * (items + 1) / 2);
        });
    }

    /** The sleep lets the team's own thread take the collective over. */
    @ParameterizedTest
    @ValueSource(strings = {"await", "test", "a later collective"})
    @FullMatrixOnly
    void soDoesOneThatWaitsForANonBlockingCollective(String way) {
        int items = 100_000;
        Setup.SHM.launch(2, shmem -> {
            long[] count = new long[1];
            Aggregator<Long> aggregator = shmem.aggregator(Long.class, _ -> count[0]++);
            for (long i = 0; shmem.myPe() == 0 && i < items; i++) {
                aggregator.push(1, i);
            }
            PendingCollective barrier = shmem.barrierAllAsync();
            Thread.sleep(50);
            while (way.equals("test") && !barrier.test()) {
                Thread.yield();
            }
            if (way.equals("a later collective")) {
                shmem.barrierAll();
            }
            barrier.await();
            aggregator.finish();
            assertThat(count[0]).isEqualTo((long) items * shmem.myPe());
        });
    }

    @Test
    @FullMatrixOnly
    void anExceptionThatClosesOneEndsTheOthersWaits() {
        AtomicReference<PeerFailedException> told = new AtomicReference<>();
        assertThatThrownBy(() -> Setup.SHM.with("deadlock", "200ms").launch(2, shmem -> {
                    SymmetricLongs word = shmem.mallocLongs(1);
                    try (var _ = shmem.aggregator(Long.class, _ -> {})) {
                        if (shmem.myPe() == 0) {
                            throw new ArithmeticException("out of paper");
                        }
                        told.set(catchThrowableOfType(
                                PeerFailedException.class, () -> word.waitUntil(0, Compare.NE, 0)));
                    }
                }))
                .hasStackTraceContaining("out of paper");
        assertThat(told.get()).hasMessageContaining("Aggregator.close, perhaps because of an exception");
    }

    @Test
    @FullMatrixOnly
    void slowHandlersInACloseAreNoDeadlock() {
        AtomicInteger handled = new AtomicInteger();
        Setup.SHM.with("deadlock", "200ms").launch(2, shmem -> {
            try (var slow = shmem.aggregator(Long.class, _ -> {
                LockSupport.parkNanos(500_000_000);
                handled.incrementAndGet();
            })) {
                slow.push(0, 1L);
            }
        });
        assertThat(handled).hasValue(2);
    }

    /** A PE that leaves a barrier first pushes at once, while others are still in it and have not cleared their count. */
    @Test
    @FullMatrixOnly
    void noItemIsHandledInsideACollectiveThatItsSenderHadLeft() {
        Setup.SHM.launch(4, shmem -> {
            long[] count = new long[1];
            Aggregator<Long> aggregator = shmem.aggregator(Long.class, _ -> count[0]++);
            for (int round = 0; round < 100; round++) {
                shmem.barrierAll();
                count[0] = 0;
                for (long i = 0; i < 4 * 5000; i++) {
                    aggregator.push((int) (i / 5000), i);
                }
                aggregator.finish();
                assertThat(count[0]).isEqualTo(4 * 5000);
            }
        });
    }

    @Test
    @FullMatrixOnly
    void aPusherGetsOnlySoFarAheadOfASlowOwner() {
        AtomicLong pushed = new AtomicLong();
        Setup.SHM.launch(2, shmem -> {
            long[] handled = new long[1];
            long[] mostAhead = new long[1];
            Aggregator<Long> aggregator = shmem.aggregator(
                    Long.class, _ -> mostAhead[0] = Math.max(mostAhead[0], pushed.get() - handled[0]++));
            Thread.sleep(100L * shmem.myPe());
            for (long i = 0; shmem.myPe() == 0 && i < 1_000_000; i++) {
                pushed.incrementAndGet();
                aggregator.push(1, i);
            }
            aggregator.finish();
            assertThat(handled[0]).isEqualTo(1_000_000L * shmem.myPe());
            assertThat(mostAhead[0] * Long.BYTES).isLessThan(512 << 10);
        });
    }

    @ParameterizedTest
    @ValueSource(ints = {4, 12})
    @FullMatrixOnly
    void eachPeSendsAFewLargeMessagesToOnePeOfTheOtherHost(int pes) {
        Setup.MIXED.launch(pes, shmem -> {
            Aggregator<Long> aggregator = shmem.aggregator(Long.class, _ -> {});
            long before = requests(shmem);
            for (long i = 0; i < 24_000; i++) {
                aggregator.push((int) (i % pes), i);
            }
            aggregator.finish();
            // 120 KB cross. A message is two requests, and a slow wait adds probes; PEs 0 and 1 also lead barriers.
            assertThat(shmem.job().counters().queuePairs())
                    .allMatch(queuePair -> queuePair.peer() == (shmem.myPe() ^ 1));
            assertThat(requests(shmem) - before).isBetween(4L, 40L);
        });
    }

    @Setup.OnEachPath
    void aHandlerThatThrowsFailsTheJobWithThatException(Setup setup) {
        RuntimeException thrown = new ArithmeticException("item 7 is no good");
        for (int items : new int[] {8, 100_000}) {
            AtomicInteger told = new AtomicInteger();
            assertThatThrownBy(() -> setup.launch(3, shmem -> {
                        try (Aggregator<Integer> aggregator = shmem.aggregator(Integer.class, item -> {
                            if (item == 7 && shmem.myPe() == 1) {
                                throw thrown;
                            }
                        })) {
                            for (int i = 0; i < items; i++) {
                                aggregator.push(next(shmem), i);
                            }
                        } catch (PeerFailedException e) {
                            told.addAndGet(e.getMessage().contains("item 7 is no good") ? 1 : 0);
                            throw e;
                        }
                    }))
                    .isSameAs(thrown);
            assertThat(told).hasValue(2);
        }
    }

    @Test
    void closeThrowsAfterAFailureButNotAfterTheJobHasClosed() {
        List<Aggregator<Long>> kept = new ArrayList<>();
        Setup.SHM.launch(1, shmem -> kept.add(shmem.aggregator(Long.class, _ -> {})));
        kept.getFirst().close();

        assertThatThrownBy(() -> Setup.SHM.launch(1, shmem -> {
                    try (Aggregator<Long> aggregator = shmem.aggregator(Long.class, _ -> {})) {
                        aggregator.push(0, 1L);
                        shmem.job().abort("the disk is full");
                    }
                }))
                .hasStackTraceContaining("AggregatorBase.close")
                .hasMessageContaining("the disk is full");
    }

    @Test
    void aHandlerCannotPush() {
        assertThatThrownBy(() -> Setup.SHM.launch(1, shmem -> {
                    Aggregator<Long> inner = shmem.aggregator(Long.class, _ -> {});
                    Aggregator<Long> outer = shmem.aggregator(Long.class, item -> inner.push(0, item));
                    outer.push(0, 1L);
                    outer.finish();
                }))
                .isInstanceOf(IllegalStateException.class)
                .hasMessageContaining("A handler cannot push");
    }

    @Test
    void badCallsAreRefusedAndLoseNothing() {
        Setup.SHM.launch(2, shmem -> {
            assertThatThrownBy(() -> shmem.aggregator(String.class, _ -> {}))
                    .isInstanceOf(IllegalArgumentException.class)
                    .hasMessageContaining("java.lang.String is no record");
            assertThatThrownBy(() -> shmem.aggregator(Named.class, _ -> {}))
                    .hasMessageContaining("has the field String name");
            Class<?> own = shmem.myPe() == 0 ? Update.class : Lookup.class;
            assertThatThrownBy(() -> shmem.aggregator(own, _ -> {}))
                    .isInstanceOf(GdaException.class)
                    .hasMessageContainingAll("Mismatched", "Update(int, long)", "Lookup(int, int)");

            List<Update> got = new ArrayList<>();
            Aggregator<Update> aggregator = shmem.aggregator(Update.class, got::add);
            Update update = new Update(1, 2);
            aggregator.push(next(shmem), update);
            assertThatThrownBy(() -> aggregator.push(2, update)).hasMessageContaining("PE 2 is out of range");
            assertThatThrownBy(() -> aggregator.push(-1, update)).hasMessageContaining("PE -1 is out of range");
            assertThatThrownBy(() -> aggregator.push(0, null)).isInstanceOf(NullPointerException.class);
            assertThatThrownBy(CompletableFuture.runAsync(
                            () -> aggregator.push(0, update), task -> new Thread(task).start())::join)
                    .hasCauseInstanceOf(WrongThreadException.class);
            aggregator.close();
            aggregator.close();
            assertThatThrownBy(() -> aggregator.push(0, update)).hasMessageContaining("closed");
            assertThat(got).containsExactly(update);
        });
    }

    @Test
    void pesThatDisagreeOnFinishGetAnError() {
        for (boolean barrier : new boolean[] {true, false}) {
            assertThatThrownBy(() -> Setup.SHM.launch(3, shmem -> {
                        Aggregator<Long> first = shmem.aggregator(Long.class, _ -> {});
                        Aggregator<Long> second = shmem.aggregator(Long.class, _ -> {});
                        Runnable other = barrier ? shmem::barrierAll : second::finish;
                        (shmem.myPe() == 1 ? other : (Runnable) first::finish).run();
                    }))
                    .hasMessageContainingAll("Mismatched collectives", "finish of aggregator number 1");
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 1_000_000})
    void aForgottenFinishIsAnError(int items) {
        assertThatThrownBy(() -> Setup.SHM.launch(2, shmem -> {
                    Aggregator<Integer> aggregator = shmem.aggregator(Integer.class, _ -> {});
                    for (int i = 0; shmem.myPe() == 0 && i < items; i++) {
                        aggregator.push(1, i);
                    }
                }))
                .hasMessageContaining(items == 1 ? "Call finish" : "push");
    }

    /** Two rounds of both aggregators at once. Replies are larger than their items, so their buffers fill first. */
    private static void matchSerialRun(Shmem shmem, IntUnaryOperator itemsOfPe) {
        int me = shmem.myPe();
        int pes = shmem.nPes();
        SymmetricLongs sums = shmem.mallocLongs(TABLE);
        long[] expected = new long[TABLE];
        long[] found = new long[itemsOfPe.applyAsInt(me)];
        long[] wanted = new long[found.length];
        try (var updates = shmem.aggregator(Update.class, update -> sums.add(update.index, update.amount));
                var lookups = shmem.aggregator(
                        Lookup.class,
                        Found.class,
                        lookup -> new Found(lookup.slot, 1000L * me + lookup.index + 1, 0, 0),
                        reply -> found[reply.slot] += reply.value)) {
            for (int round = 0; round < 2; round++) {
                for (int pe = 0; pe < pes; pe++) {
                    SplittableRandom random = new SplittableRandom(100L * round + pe);
                    for (int i = 0; i < itemsOfPe.applyAsInt(pe); i++) {
                        int owner = round == 0 ? random.nextInt(pes) : pes / 2;
                        Update update = new Update(random.nextInt(TABLE), random.nextLong());
                        expected[update.index] += owner == me ? update.amount : 0;
                        if (pe == me) {
                            updates.push(owner, update);
                            lookups.push(owner, new Lookup(i, update.index));
                            wanted[i] += 1000L * owner + update.index + 1;
                        }
                    }
                }
                updates.finish();
                assertThat(sums.toArray()).isEqualTo(expected);
                lookups.finish();
                assertThat(found).isEqualTo(wanted);
            }
        }
    }

    private static long requests(Shmem shmem) {
        return shmem.job().counters().queuePairs().stream()
                .mapToLong(queuePair -> queuePair.counters().requests())
                .sum();
    }
}
