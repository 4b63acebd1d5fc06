package dev.gda.it.shmem;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.PostFailedException;
import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Context;
import dev.gda.shmem.DataType;
import dev.gda.shmem.Shmem;
import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Family;
import dev.gda.testing.Eventually;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Test;

/** A NIC tells of a failed post only to whoever polls its queue. Here the poster is alive, and does not. */
class LostPostTest {
    /** More than any queue pair here carries but the one that is to fail, and too few to fill that. */
    private static final int GOOD_POSTS = 200;

    private static final Settings LOSSY =
            Simulation.of(Family.MLX5).failAfter(GOOD_POSTS, Status.REMOTE_ACCESS).settings().toBuilder()
                    .check(false)
                    .build();

    @Test
    void everyWaitAndPollOfAnotherThreadEndsAndCloseThrowsOnce() {
        Shmem.launch(2, LOSSY, shmem -> {
            MemorySegment words = shmem.malloc(16);
            if (shmem.myPe() == 1) {
                shmem.lock(words, 8);
            }
            shmem.barrierAll();
            if (shmem.myPe() == 0) {
                try (ExecutorService poster = Executors.newSingleThreadExecutor()) {
                    Context context = shmem.createContext();
                    poster.submit(() -> lose(() -> context.putLong(words, 0, 0, 1)))
                            .get();
                    endWithTheLoss(
                            () -> shmem.waitUntilLong(words, 0, Compare.NE, 0, Eventually.PATIENCE) != 0,
                            () -> shmem.testLong(words, 0, Compare.NE, 0),
                            () -> shmem.readSignal(words, 0) != 0,
                            () -> shmem.waitSet(words.asSlice(0, 8), DataType.LONG, Compare.NE, 0)
                                            .waitAny()
                                    == 0,
                            () -> shmem.tryLock(words, 8));
                    assertThatThrownBy(context::close).isInstanceOf(PostFailedException.class);
                    context.close();
                    assertThat(shmem.testLong(words, 0, Compare.NE, 0)).isFalse();
                }
            }
            shmem.job().world().barrier();
            shmem.barrierAll();
        });
    }

    @Test
    void aWaitEndsEvenIfThePosterClosesItsContextAtOnce() {
        // Any other failure is thrown only after a wait for news of the peer, in which the poll would notice it too.
        Simulation lossy = Simulation.of(Family.MLX5).failAfter(GOOD_POSTS, Status.LOCAL_PROTECTION);
        Shmem.launch(2, lossy.settings().toBuilder().check(false).build(), shmem -> {
            MemorySegment words = shmem.malloc(8);
            if (shmem.myPe() == 0) {
                try (ExecutorService poller = Executors.newSingleThreadExecutor()) {
                    Callable<Boolean> poll = () -> shmem.testLong(words, 0, Compare.NE, 0);
                    try (Context context = shmem.createContext()) {
                        context.putLong(words, 0, 0, 1);
                        assertThat(poller.submit(poll).get()).isFalse();
                        assertThatThrownBy(() -> {
                                    lose(() -> context.putLong(words, 0, 0, 1));
                                    context.quiet();
                                })
                                .isInstanceOf(PostFailedException.class);
                    }
                    assertThatThrownBy(poller.submit(poll)::get).hasCauseInstanceOf(PostFailedException.class);
                    // Both threads have been told, and go on.
                    assertThat(poller.submit(poll).get()).isFalse();
                    assertThat(poll.call()).isFalse();
                }
            }
            shmem.job().world().barrier();
        });
    }

    @Test
    void inGinTooAndTheCloseThrowsOnAllRanks() {
        Gin.launch(2, LOSSY, gin -> {
            Window window = gin.allocate(8);
            GinContext context = gin.createContext();
            try (ExecutorService poster = Executors.newSingleThreadExecutor()) {
                if (gin.rank() == 0) {
                    poster.submit(() -> lose(() -> context.putValue(1, window, 0, 1, Long.BYTES)))
                            .get();
                    endWithTheLoss(
                            () -> context.readSignal(0) != 0,
                            () -> context.waitSignal(0, 1, Long.SIZE, Duration.ofMinutes(1)) != 0,
                            () -> context.readCounter(0) != 0);
                }
                assertThatThrownBy(context::close).hasMessageContaining("REMOTE_ACCESS");
                context.resetSignal(0);
                context.close();
            }
        });
    }

    private static void lose(Runnable put) {
        for (int i = 0; i <= GOOD_POSTS; i++) {
            put.run();
        }
    }

    private static void endWithTheLoss(BooleanSupplier... polls) {
        for (BooleanSupplier poll : polls) {
            assertThatThrownBy(() -> Eventually.await("the loss to be thrown", poll))
                    .isInstanceOf(PostFailedException.class);
        }
    }
}
