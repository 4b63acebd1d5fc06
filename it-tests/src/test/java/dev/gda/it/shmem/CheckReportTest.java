package dev.gda.it.shmem;

import static dev.gda.it.shmem.Reports.quotedLines;
import static dev.gda.it.shmem.Reports.strict;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Context;
import dev.gda.shmem.DataType;
import dev.gda.shmem.PendingCollective;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SignalOp;
import dev.gda.shmem.SymmetricLongs;
import dev.gda.shmem.Team;
import dev.gda.testing.FullMatrixOnly;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** What the check throws for, what its reports say, and what it lets pass. */
class CheckReportTest {
    private static final Setup STRICT = strict(Setup.SHM);
    private static final int TARGET = 2;

    private interface Step {
        void run(Shmem shmem, MemorySegment block) throws Exception;
    }

    private static final Step NOTHING = (_, _) -> {};
    private static final Step PUT = (shmem, block) -> shmem.putLong(block, 0, 1, TARGET);
    private static final Step GET = (shmem, block) -> shmem.get(Data.zeros(16), 0, block, 0, 16, TARGET);
    private static final Step ADD = (shmem, block) -> shmem.atomicAddLong(block, 0, 1, TARGET);

    @Setup.Everywhere
    void aReportNamesRanksOperationsBytesLinesAndTheMissingCall(Setup setup) {
        String report = Reports.of(() -> strict(setup).launch(3, shmem -> {
            SymmetricLongs table = shmem.mallocLongs(8);
            if (shmem.myPe() == 0) {
                table.put(TARGET, 1, new long[4]);
                shmem.quiet();
            } else if (shmem.myPe() == 1) {
                var _ = table.get(TARGET, 3);
            }
        }));
        assertThat(report)
                .containsSubsequence(
                        "Race on bytes 24 to 31 of the block from " + getClass().getName(),
                        ", on rank 2.",
                        "rank 0: SymmetricLongs.put writes bytes 8 to 39",
                        "rank 1: SymmetricLongs.get reads bytes 24 to 31",
                        "Missing: barrierAll() between them");
        assertThat(quotedLines(report))
                .containsExactly("table.put(TARGET, 1, new long[4]);", "var _ = table.get(TARGET, 3);");
    }

    static List<Arguments> races() {
        Step addInt = (shmem, block) -> shmem.atomicFetchAddInt(block, 4, 1, TARGET);
        Step set = (shmem, block) -> shmem.signal(block, 0, 1, SignalOp.SET, TARGET);
        Step strided = (shmem, block) -> shmem.putStrided(block, 6, Data.zeros(8), 2, 2, 3, TARGET);
        return List.of(
                Arguments.of(Named.of("put and put", PUT), strided, "use atomics or signals for both"),
                Arguments.of(Named.of("put and get", PUT), GET, "Context.get reads bytes 0 to 15"),
                Arguments.of(Named.of("put and atomic", PUT), ADD, "atomically updates bytes 0 to 7"),
                Arguments.of(Named.of("two widths", ADD), addInt, "use one width"),
                Arguments.of(Named.of("set and add", ADD), set, "a signal that sets it"));
    }

    /** The first is complete long before the second begins, so nothing but the want of a barrier is wrong. */
    @ParameterizedTest(name = "{0}")
    @MethodSource("races")
    void twoRanksRaceInEitherOrderUnlessABarrierComesBetween(Step one, Step other, String text) {
        for (int first = 0; first < 2; first++) {
            int early = first;
            CountDownLatch done = new CountDownLatch(1);
            String report = Reports.of(() -> STRICT.launch(3, shmem -> {
                MemorySegment block = shmem.malloc(64);
                if (shmem.myPe() == 1 - early) {
                    done.await();
                }
                List.of(one, other, NOTHING).get(shmem.myPe()).run(shmem, block);
                if (shmem.myPe() == early) {
                    shmem.quiet();
                    done.countDown();
                }
            }));
            assertThat(report).contains(text).containsSubsequence("rank 0: ", "rank 1: ", "Missing: barrierAll()");
        }
        STRICT.launch(3, shmem -> {
            MemorySegment block = shmem.malloc(64);
            (shmem.myPe() == 0 ? one : NOTHING).run(shmem, block);
            shmem.barrierAll();
            (shmem.myPe() == 1 ? other : NOTHING).run(shmem, block);
        });
    }

    @Test
    void oneRanksOperationsRaceWithEachOther() {
        assertThat(alone((shmem, block) -> {
                    shmem.putLong(block, 0, 1, TARGET);
                    shmem.putLong(block, 1, 2, TARGET); // an index where an offset was meant
                }))
                .contains("bytes 1 to 7", "Missing: fence() or quiet() between them");
        assertThat(alone((shmem, block) -> {
                    PUT.run(shmem, block);
                    shmem.fence();
                    GET.run(shmem, block);
                }))
                .contains("Missing: quiet() between them");
        assertThat(alone((shmem, block) -> {
                    shmem.createContext().getNbi(Data.zeros(8), 0, block, 0, 8, TARGET);
                    shmem.quiet();
                    PUT.run(shmem, block);
                }))
                .contains("Missing: quiet() on the first one's context");
        assertThat(alone((shmem, block) -> {
                    MemorySegment buffer = Data.zeros(16);
                    shmem.getNbi(buffer, 0, block, 0, 16, TARGET);
                    shmem.put(block, 32, buffer, 8, 8, 1);
                }))
                .contains("Context.getNbi writes bytes 0 to 15", "Context.put reads bytes 8 to 15", "Missing: quiet()");
    }

    /** Each takes PE 0 from before it to PE 1 after it, and completes nothing. */
    static List<Named<Step>> synchronisations() {
        return List.of(
                Named.of("sync", (shmem, _) -> shmem.world().sync()),
                Named.of("allReduce", (shmem, _) -> shmem.world().allReduce(1, ReduceOp.SUM)),
                Named.of("syncAsync", (shmem, _) -> shmem.world().syncAsync().await()),
                Named.of("split", (shmem, _) -> shmem.world().splitStrided(0, 1, 2)),
                Named.of("the job's barrier", (shmem, _) -> shmem.job().world().barrier()),
                Named.of("a Gin on the same job", (shmem, _) -> {
                    try (Gin gin = Gin.open(shmem.job().world())) {
                        GinContext context = gin.createContext();
                        context.barrier();
                    }
                }),
                Named.of("signals by way of a third", (shmem, flag) -> {
                    if (shmem.myPe() != 0) {
                        shmem.waitUntilSignal(flag, 0, Compare.EQ, 1);
                    }
                    if (shmem.myPe() != 1) {
                        shmem.signal(flag, 0, 1, SignalOp.SET, Data.previous(shmem));
                    }
                }),
                Named.of("a put and a wait set", (shmem, flag) -> {
                    if (shmem.myPe() == 0) {
                        shmem.putInt(flag, 4, 1, 1);
                    } else if (shmem.myPe() == 1) {
                        shmem.waitSet(flag, DataType.INT, Compare.EQ, 1).waitAny();
                    }
                }),
                Named.of("atomics on a third", (shmem, flag) -> {
                    if (shmem.myPe() == 0) {
                        shmem.atomicAddLong(flag, 0, 1, TARGET);
                    }
                    while (shmem.myPe() == 1 && shmem.atomicFetchLong(flag, 0, TARGET) == 0) {
                        Thread.yield();
                    }
                }));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("synchronisations")
    @FullMatrixOnly
    void orderPassesThroughEverySynchronisationIfThePutWasCompleted(Step synchronise) {
        STRICT.launch(3, shmem -> putThenGet(shmem, true, synchronise));
        assertThat(Reports.of(() -> STRICT.launch(3, shmem -> putThenGet(shmem, false, synchronise))))
                .contains("Missing: quiet() on the first one's context, before rank 0 lets the other go on");
    }

    @Test
    void aCollectiveOrdersOnlyItsMembersAndOnlyOnceItIsAwaited() {
        assertThat(Reports.of(() -> STRICT.launch(3, shmem -> {
                    Team outer = shmem.world().splitStrided(0, 2, 2);
                    putThenGet(shmem, true, (_, _) -> {
                        if (outer != null) {
                            outer.sync();
                        }
                    });
                })))
                .contains("Missing: barrierAll()");
        assertThat(Reports.of(() -> STRICT.launch(3, shmem -> {
                    MemorySegment block = shmem.malloc(16);
                    (shmem.myPe() == 0 ? PUT : NOTHING).run(shmem, block);
                    PendingCollective barrier = shmem.barrierAllAsync();
                    if (shmem.myPe() == 1) {
                        Thread.sleep(50);
                        GET.run(shmem, block);
                    }
                    barrier.await();
                })))
                .contains("Missing: barrierAll()");
    }

    @Test
    void aLockOrdersWhatItsHoldersDoOnTheDefaultContextAlone() {
        STRICT.launch(3, shmem -> countUnderLock(shmem, shmem));
        assertThat(Reports.of(() -> STRICT.launch(3, shmem -> countUnderLock(shmem, shmem.createContext()))))
                .contains("Context.putLong", "Context.getLong", "Missing: quiet() on the first one's context");
    }

    @Test
    void aPutRacesWithTheBuffersOfItsTargetsOwnCalls() {
        assertThat(Reports.of(() -> STRICT.launch(3, shmem -> {
                    MemorySegment block = shmem.malloc(8);
                    (shmem.myPe() == 0 ? PUT : NOTHING).run(shmem, block);
                    shmem.world().allReduce(Data.zeros(8), block, DataType.LONG, ReduceOp.SUM);
                })))
                .contains("rank 0: Context.putLong", "rank 2: Team.allReduce reads bytes 0 to 7 as its local buffer");
    }

    @Test
    void anInitialisationThatComesAfterAPutIsNotHiddenByItsLateLanding() {
        for (Step write : List.of(PUT, ADD)) {
            assertThat(Reports.of(() -> STRICT.launch(3, shmem -> {
                        MemorySegment block = shmem.malloc(8);
                        (shmem.myPe() == 0 ? write : NOTHING).run(shmem, block);
                        shmem.world().sync();
                        block.asSlice(2).fill((byte) 1);
                    })))
                    .contains("Race on byte 2 ", "A plain store", "rank 0: Context.", "Missing: barrierAll()");
        }
    }

    @Setup.OnEachPath
    void aSourceMustStayAsItIsUntilItsPutHasCompleted(Setup setup) {
        for (Data.Place place : Data.Place.values()) {
            String report = Reports.of(() -> strict(setup).launch(2, shmem -> {
                MemorySegment block = shmem.malloc(300_000);
                MemorySegment source = place.hold(shmem, Data.random(1, 300_000));
                if (shmem.myPe() == 0) {
                    shmem.putNbi(block, source, 1);
                    shmem.fence();
                    source.asSlice(299_999).fill((byte) 7);
                    shmem.quiet();
                }
            }));
            assertThat(report).contains("changed", "bytes 0 to 299999", "on rank 1", "Missing: quiet()");
            assertThat(quotedLines(report)).containsExactly("shmem.putNbi(block, source, 1);", "shmem.quiet();");
        }
    }

    @Test
    void aSourceIsFreeOnceItsTargetHasAnsweredAndNoSooner() {
        STRICT.launch(2, shmem -> reuseSource(shmem, true));
        assertThat(Reports.of(() -> STRICT.launch(2, shmem -> reuseSource(shmem, false))))
                .contains("Context.putSignalNbi", "Shmem.waitUntilSignal finds it changed");
        assertThat(alone((shmem, block) -> {
                    try (Arena arena = Arena.ofConfined()) {
                        shmem.putNbi(block, arena.allocate(8), 1);
                    }
                }))
                .contains("was freed before");
    }

    /** Each thread makes one call, or more if the other is very late, and the executor swallows the exception. */
    @Test
    void twoThreadsMustNotUseAPrivateContextAtOnce() {
        String report = Reports.of(() -> STRICT.launch(1, shmem -> {
            MemorySegment block = shmem.malloc(16);
            Context context = shmem.createContext();
            CountDownLatch called = new CountDownLatch(2);
            try (var threads = Executors.newCachedThreadPool()) {
                for (long offset : new long[] {0, 8}) {
                    var _ = threads.submit(() -> {
                        context.atomicAddLong(block, offset, 1, 0);
                        for (called.countDown(); called.getCount() > 0; ) {
                            context.atomicAddLong(block, offset, 1, 0);
                        }
                    });
                }
            }
        }));
        assertThat(report).contains("Two threads", "thread-1", "thread-2", "Missing: createContext()");
        assertThat(quotedLines(report)).hasSize(2).containsOnly("context.atomicAddLong(block, offset, 1, 0);");
    }

    @Test
    @FullMatrixOnly
    void threadsMayTakeTurnsOnAPrivateContext() {
        STRICT.launch(1, shmem -> {
            MemorySegment block = shmem.malloc(8);
            Context context = shmem.createContext();
            for (int turn = 0; turn < 20; turn++) {
                Thread.ofVirtual()
                        .start(() -> context.atomicAddLong(block, 0, 1, 0))
                        .join();
            }
            assertThat(context.atomicFetchLong(block, 0, 0)).isEqualTo(20);
        });
    }

    @Test
    @FullMatrixOnly
    void whatIsForgottenRaisesNoAlarmAndWhatIsRecentIsStillCompared() {
        Setup forgetful = STRICT.with("check.history", "16");
        Step flood = (shmem, flag) -> {
            if (shmem.myPe() == 0) {
                shmem.signal(flag, 0, 1, SignalOp.SET, 1);
                for (int i = 1; i < 100; i++) {
                    shmem.atomicUpdateLong(flag, 8L * i, AtomicOp.XOR, 1, 1);
                }
            } else if (shmem.myPe() == 1) {
                Thread.sleep(50);
                shmem.waitUntilSignal(flag, 0, Compare.EQ, 1);
            }
        };
        forgetful.launch(3, shmem -> putThenGet(shmem, true, flood));
        assertThat(Reports.of(() -> forgetful.launch(3, shmem -> putThenGet(shmem, false, flood))))
                .contains("Missing: quiet()");
    }

    @Test
    void allRanksMustAgreeOnTheCheck() {
        Setup mixed = new Setup(
                "mixed",
                pe -> (pe == 0 ? STRICT : Setup.SHM.unchecked()).settingsOfPe().apply(pe));
        assertThatThrownBy(() -> mixed.launch(2, _ -> {}))
                .isInstanceOf(GdaException.class)
                .hasMessageContaining("GDA_CHECK differs");
    }

    /** Returns the report of a program in which only PE 0 acts, and which leaves it to the close to throw. */
    private static String alone(Step step) {
        return Reports.of(() -> STRICT.launch(3, shmem -> {
            MemorySegment block = shmem.malloc(64);
            (shmem.myPe() == 0 ? step : NOTHING).run(shmem, block);
        }));
    }

    private static void putThenGet(Shmem shmem, boolean quiet, Step synchronise) throws Exception {
        MemorySegment block = shmem.malloc(16);
        MemorySegment flag = shmem.malloc(800);
        if (shmem.myPe() == 0) {
            PUT.run(shmem, block);
            if (quiet) {
                shmem.quiet();
            }
        }
        synchronise.run(shmem, flag);
        (shmem.myPe() == 1 ? GET : NOTHING).run(shmem, block);
    }

    private static void countUnderLock(Shmem shmem, Context context) {
        MemorySegment count = shmem.malloc(8);
        MemorySegment lock = shmem.malloc(8);
        shmem.lock(lock, 0);
        context.putLong(count, 0, context.getLong(count, 0, TARGET) + 1, TARGET);
        shmem.unlock(lock, 0);
        shmem.barrierAll();
    }

    private static void reuseSource(Shmem shmem, boolean afterAnswer) {
        MemorySegment block = shmem.malloc(8);
        MemorySegment signal = shmem.malloc(8);
        long[] source = {1};
        if (shmem.myPe() == 0) {
            shmem.putSignalNbi(block, MemorySegment.ofArray(source), signal, 1, SignalOp.SET, 1);
            source[0] += afterAnswer ? 0 : 1;
        }
        if (shmem.myPe() == 1) {
            shmem.waitUntilSignal(signal, 0, Compare.EQ, 1);
            shmem.signal(signal, 0, 1, SignalOp.SET, 0);
        }
        shmem.waitUntilSignal(signal, 0, Compare.EQ, 1);
        source[0]++;
    }
}
