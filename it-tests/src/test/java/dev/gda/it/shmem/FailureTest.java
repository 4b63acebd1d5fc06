package dev.gda.it.shmem;

import static dev.gda.it.shmem.Data.zeros;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.PostFailedException;
import dev.gda.api.Status;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Context;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.Team;
import dev.gda.shmem.WaitSet;
import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Family;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import dev.gda.testing.Resources;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** How a job ends when its PEs disagree, fail or leave. */
class FailureTest {
    private static final Map<String, Consumer<Team>> CALLS = Map.of(
            "sync", Team::sync,
            "broadcast from 0", team -> team.broadcast(zeros(8), zeros(8), 0),
            "broadcast from 2", team -> team.broadcast(zeros(8), zeros(8), 2),
            "empty sum", team -> sum(team, 0, DataType.INT),
            "short sum", team -> sum(team, 8, DataType.INT),
            "float sum", team -> sum(team, 8, DataType.FLOAT),
            "long sum", team -> sum(team, 1 << 20, DataType.INT),
            "allToAll", team -> team.allToAll(zeros(4000), zeros(4000)),
            "split by 1", team -> team.splitStrided(0, 1, 2),
            "split by 2", team -> team.splitStrided(0, 2, 2));

    private static final Map<String, Consumer<Team>> MORE_CALLS = Map.of(
            "int", team -> team.allReduce(1, ReduceOp.SUM),
            "float", team -> team.allReduce(1f, ReduceOp.SUM),
            "reduce to 0", team -> team.reduce(zeros(8), zeros(8), DataType.INT, ReduceOp.SUM, 0),
            "reduce to 2", team -> team.reduce(zeros(8), zeros(8), DataType.INT, ReduceOp.SUM, 2),
            "reduceScatter", team -> team.reduceScatter(zeros(4), zeros(16), DataType.INT, ReduceOp.SUM),
            "minimum at", team -> team.allReduceWithLocation(1, 0, ReduceOp.MIN),
            "maximum at", team -> team.allReduceWithLocation(1, 0, ReduceOp.MAX),
            "split by colour", team -> team.split(0, 0),
            "async sync", team -> team.syncAsync().await(),
            "async sum",
                    team -> team.allReduceAsync(zeros(8), zeros(8), DataType.INT, ReduceOp.SUM)
                            .await());

    static Stream<Arguments> disagreements() {
        return Matrix.pick(Stream.of(Setup.SHM), Stream.of(Setup.SHM, Setup.MIXED))
                .flatMap(setup -> Stream.of(
                        Arguments.of(setup, "sync", "short sum"),
                        Arguments.of(setup, "broadcast from 0", "broadcast from 2"),
                        Arguments.of(setup, "short sum", "empty sum"),
                        Arguments.of(setup, "short sum", "float sum"),
                        Arguments.of(setup, "long sum", "short sum"),
                        Arguments.of(setup, "allToAll", "long sum"),
                        Arguments.of(setup, "split by 1", "split by 2"),
                        Arguments.of(setup, "int", "float"),
                        Arguments.of(setup, "reduce to 0", "reduce to 2"),
                        Arguments.of(setup, "reduceScatter", "short sum"),
                        Arguments.of(setup, "minimum at", "maximum at"),
                        Arguments.of(setup, "split by colour", "split by 1"),
                        Arguments.of(setup, "async sync", "async sum")));
    }

    @ParameterizedTest(name = "{0}: {1} and {2}")
    @MethodSource("disagreements")
    void noPeLeavesACollectiveOnWhichTheyDisagree(Setup setup, String most, String one) {
        AtomicInteger returned = new AtomicInteger();
        assertThatThrownBy(() -> setup.launch(4, shmem -> {
                    String call = shmem.myPe() == 2 ? one : most;
                    CALLS.getOrDefault(call, MORE_CALLS.get(call)).accept(shmem.world());
                    returned.incrementAndGet();
                }))
                .isInstanceOf(GdaException.class)
                .hasMessageContaining("Mismatched collectives");
        assertThat(returned).hasValue(0);
    }

    @Setup.Everywhere
    void aFailureEndsEveryKindOfWaitAndLeavesNothing(Setup setup) {
        setup.launch(2, shmem -> shmem.getLong(shmem.malloc(8), 0, Data.next(shmem)));
        Resources before = Resources.now();
        AtomicInteger told = new AtomicInteger();
        CountDownLatch pastTheBarrier = new CountDownLatch(5);
        assertThatThrownBy(() -> setup.launch(5, shmem -> {
                    MemorySegment words = shmem.malloc(16);
                    if (shmem.myPe() == 4) {
                        shmem.lock(words, 0);
                    }
                    shmem.barrierAll();
                    pastTheBarrier.countDown();
                    try {
                        switch (shmem.myPe()) {
                            case 0 -> shmem.waitUntilLong(words, 8, Compare.NE, 0);
                            case 1 -> shmem.barrierAll();
                            case 2 -> shmem.lock(words, 0);
                            case 3 -> {
                                while (shmem.getLong(words, 8, 4) == 0) {
                                    Thread.yield();
                                }
                            }
                            default -> {
                                pastTheBarrier.await();
                                Thread.sleep(100);
                                throw new IOException("out of paper");
                            }
                        }
                    } catch (PeerFailedException e) {
                        assertThat(e).hasMessageContaining("out of paper");
                        told.addAndGet(e.rank() == 4 ? 1 : 0);
                    }
                }))
                .hasRootCauseMessage("out of paper");
        assertThat(told).hasValue(4);
        before.assertRestored();
    }

    @Setup.OnEachPath
    void aPeThatClosesEarlyFailsTheCollectiveThatNeedsIt(Setup setup) {
        assertThatThrownBy(() -> setup.launch(3, shmem -> {
                    if (shmem.myPe() != 1) {
                        shmem.barrierAll();
                    }
                }))
                .isInstanceOf(PeerFailedException.class)
                .hasMessageContainingAll("closed", "barrierAll");
    }

    @Setup.OnEachPath
    void aPeThatHasClosedStillServesItsMemory(Setup setup) {
        setup.launch(2, shmem -> {
            MemorySegment word = shmem.malloc(8);
            word.set(JAVA_LONG, 0, 7);
            shmem.barrierAll();
            if (shmem.myPe() == 0) {
                Thread.sleep(50);
                assertThat(shmem.atomicFetchAddLong(word, 0, 1, 1)).isEqualTo(7);
            }
        });
    }

    @Test
    void aWaitThatOnlyAClosedPeCouldEndIsADeadlock() {
        assertThatThrownBy(() -> Setup.SHM.with("deadlock", "200ms").launch(2, shmem -> {
                    MemorySegment word = shmem.malloc(8);
                    if (shmem.myPe() == 0) {
                        shmem.waitUntilLong(word, 0, Compare.NE, 0);
                    }
                }))
                .isInstanceOf(PeerFailedException.class)
                .hasMessageContaining("closed");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void anExceptionThatClosesATeamOrAnInnerShmemEndsTheOthersWaits(boolean team) {
        AtomicReference<PeerFailedException> told = new AtomicReference<>();
        assertThatThrownBy(() -> Setup.SHM.with("deadlock", "200ms").launch(2, shmem -> {
                    MemorySegment word = shmem.malloc(8);
                    try (AutoCloseable _ = team ? shmem.world().splitStrided(0, 1, 2) : shmem.retain()) {
                        if (shmem.myPe() == 0) {
                            throw new IOException("out of paper");
                        }
                        told.set(catchThrowableOfType(
                                PeerFailedException.class, () -> shmem.waitUntilLong(word, 0, Compare.NE, 0)));
                    }
                }))
                .hasRootCauseMessage("out of paper");
        assertThat(told.get()).hasMessageContaining("perhaps because of an exception");
    }

    @Test
    void aPeThatIsInterruptedWhileSettingUpMemoryFailsTheJob() {
        Setup.SHM.launch(2, shmem -> {
            MemorySegment word = shmem.malloc(8);
            if (shmem.myPe() == 1) {
                shmem.putLong(word, 0, 1, 0);
            } else {
                shmem.waitUntilLong(word, 0, Compare.EQ, 1);
                Thread.currentThread().interrupt();
                assertThatThrownBy(() -> shmem.world().splitStrided(0, 1, 2)).isInstanceOf(GdaException.class);
                assertThat(Thread.interrupted()).isTrue();
            }
            assertThatThrownBy(() -> shmem.waitUntilLong(word, 0, Compare.EQ, 2))
                    .isInstanceOf(PeerFailedException.class)
                    .hasMessageContaining("it left splitStrided");
        });
    }

    /** PE 0 hears from PE 1 and leaves the barrier, so only PE 0 can find out why PE 1 is still in it. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @FullMatrixOnly
    void aCollectivesLostPostEndsTheSendersNextWait(boolean inMalloc) {
        Simulation sound = Simulation.of(Family.MLX5);
        Simulation lossy = sound.failAfter(0, Status.REMOTE_ACCESS).delay(Duration.ofMillis(10));
        Setup setup = new Setup("lossy", pe -> (pe == 0 ? lossy : sound).settings());
        assertThatThrownBy(() -> setup.launch(2, shmem -> {
                    Thread.sleep(shmem.myPe() == 0 ? 200 : 0);
                    if (inMalloc) {
                        shmem.malloc(8);
                    }
                    shmem.barrierAll();
                    WaitSet nothing = shmem.waitSet(shmem.malloc(0), DataType.LONG, Compare.EQ, 0);
                    Eventually.await("the loss to be noticed", () -> nothing.testAny() != WaitSet.NONE);
                }))
                .isInstanceOf(PostFailedException.class);
    }

    @Test
    @FullMatrixOnly
    void theTimeoutNamesTheCollectiveAndTheAwaitedPe() {
        var settings = Setup.SHM.with("timeout", "2s").settingsOfPe().apply(0);
        assertThatThrownBy(() -> Shmem.launch(2, settings, shmem -> {
                    if (shmem.myPe() == 0) {
                        shmem.barrierAll();
                    }
                    while (shmem.job().failures().isEmpty()) {
                        Thread.sleep(5);
                    }
                }))
                .isInstanceOf(GdaTimeoutException.class)
                .hasMessageContaining("PE 1 in barrierAll");
    }

    @Test
    void aGlobalExitEndsPesWhateverTheyWaitFor() {
        AtomicInteger wentOn = new AtomicInteger();
        Consumer<Integer> exitWith = status -> Setup.SHM.launch(3, shmem -> {
            if (shmem.myPe() == 1) {
                shmem.globalExit(status);
            } else {
                shmem.barrierAll();
            }
            wentOn.incrementAndGet();
        });
        exitWith.accept(0);
        assertThatThrownBy(() -> exitWith.accept(3)).hasMessageContaining("status 3");
        assertThat(wentOn).hasValue(0);
    }

    @Test
    void anInnerCloseIsOnlyABarrier() {
        Setup.MLX5.launch(2, shmem -> {
            MemorySegment word = shmem.malloc(8);
            try (Shmem inner = shmem.retain()) {
                inner.putLong(word, 0, 1, Data.next(shmem));
            }
            assertThat(shmem.isOpen()).isTrue();
            assertThat(word.get(JAVA_LONG, 0)).isEqualTo(1);
        });
    }

    @Test
    void aTeamsCloseThatIsRefusedChangesNothing() {
        Setup.SHM.launch(2, shmem -> {
            Team team = shmem.world().splitStrided(0, 1, 2);
            MemorySegment word = shmem.malloc(8);
            Context context = team.createContext();
            if (shmem.myPe() == 0) {
                Thread other = Thread.ofPlatform().start(team::sync);
                Eventually.await("the sync to sleep", () -> other.getState() == Thread.State.TIMED_WAITING);
                assertThatThrownBy(team::close).hasMessageContaining("Another thread");
                context.putLong(word, 0, 1, 1);
                other.join();
            } else {
                shmem.waitUntilLong(word, 0, Compare.EQ, 1);
                team.sync();
            }
            team.close();
        });
    }

    @Test
    void startedAloneItIsAJobOfOneAndOpensAgain() {
        for (int round = 0; round < 2; round++) {
            Shmem shmem = Shmem.init();
            try (shmem) {
                assertThat(shmem.nPes()).isEqualTo(1);
                assertThat(shmem.atomicFetchAddLong(shmem.malloc(8), 0, 1, 0)).isZero();
            }
            assertThat(shmem.isOpen()).isFalse();
        }
    }

    private static void sum(Team team, long bytes, DataType type) {
        team.allReduce(zeros(bytes), zeros(bytes), type, ReduceOp.SUM);
    }
}
