package dev.gda.it.shmem;

import static dev.gda.gin.GinContext.DEFAULT;
import static dev.gda.gin.GinContext.DEFER_DOORBELL;
import static dev.gda.gin.GinContext.NONE;
import static dev.gda.gin.GinContext.WEAK;
import static dev.gda.it.shmem.Reports.quotedLines;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaTimeoutException;
import dev.gda.gin.BarrierLevel;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.job.Job;
import dev.gda.testing.FullMatrixOnly;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import org.junit.jupiter.api.Test;

/** GIN's rules under the check. Rank 0 sends to rank 1. */
class CheckGinTest {
    private static final long VALUE = 42;

    private interface Program {
        void run(Gin gin, GinContext context, Window window) throws Exception;
    }

    @Setup.Everywhere
    void aSignalOrABarrierBringsWhatItPromisesAndNoMore(Setup setup) {
        launch(setup, (gin, context, window) -> {
            GinContext other = gin.createContext();
            boolean sender = gin.rank() == 0;
            if (sender) {
                context.putValue(1, window, 0, VALUE, 8);
                other.putValue(1, window, 8, VALUE, 8);
                context.putValue(1, window, 16, VALUE, 8, 0, 1, WEAK);
                context.flush();
            } else {
                context.waitSignal(0, 1);
                assertThat(words(window)).containsExactly(0, 0, VALUE);
            }
            context.barrier(gin.world(), 0, BarrierLevel.NONE);
            if (sender) {
                context.signal(1, 1);
            } else {
                assertThat(words(window)).containsExactly(0, 0, VALUE);
                context.waitSignal(1, 1);
                assertThat(words(window)).containsExactly(VALUE, 0, VALUE);
            }
            context.barrier();
            assertThat(words(window)[1]).isZero();
            gin.barrier(List.of(context, other));
            assertThat(words(window)[1]).isEqualTo(sender ? 0 : VALUE);
        });
    }

    @Setup.OnEachPath
    void aGetIsPoisonedUntilAFlush(Setup setup) {
        launch(setup, (gin, context, window) -> {
            Window dest = gin.register(Arena.ofAuto().allocate(8, 8));
            window.segment().set(JAVA_DOUBLE, 0, 1.5);
            context.barrier();
            int peer = 1 - gin.rank();
            context.get(peer, dest, 0, window, 0, 8);
            long ticket = context.flushAsync(peer);
            assertThat(dest.segment().get(JAVA_DOUBLE, 0)).isNaN();
            context.waitFlush(peer, ticket);
            assertThat(dest.segment().get(JAVA_DOUBLE, 0)).isEqualTo(1.5);
        });
    }

    @Test
    @FullMatrixOnly
    void aDeferredOperationWaitsForItsDoorbell() {
        launch(Setup.SHM, (gin, context, _) -> {
            if (gin.rank() == 0) {
                context.signal(1, 0, 1, DEFER_DOORBELL);
            } else {
                assertThatThrownBy(() -> context.waitSignal(0, 1, 64, Duration.ofMillis(50)))
                        .isInstanceOf(GdaTimeoutException.class);
            }
            gin.group().barrier();
            context.ringDoorbells();
            assertThat(context.waitSignal(0, gin.rank())).isEqualTo(gin.rank());
        });
    }

    @Test
    void aCounterFreesTheSourceOfItsOwnPutAlone() {
        String report = Reports.of(() -> launch(Setup.SHM, (gin, context, window) -> {
            if (gin.rank() == 0) {
                context.put(1, window, 0, window, 0, 8);
                context.put(1, window, 8, window, 8, 8, NONE, 0, 0, DEFAULT);
                context.waitCounter(0, 1);
                window.segment().fill((byte) 1);
                context.flush();
            }
        }));
        assertThat(report).contains("sends bytes 0 to 7", "of window 0", "Missing: flush()");
        assertThat(quotedLines(report)).containsExactly("context.put(1, window, 0, window, 0, 8);", "context.flush();");
    }

    @Test
    void neitherAFlushNorAStrongSignalOrdersTwoPuts() {
        assertThat(Reports.of(() -> launch(Setup.SHM, (gin, context, window) -> {
                    if (gin.rank() == 0) {
                        context.putValue(1, window, 0, 1, 8, 0, 1, DEFAULT);
                        context.flush();
                        context.putValue(1, window, 4, 2, 8);
                    }
                })))
                .contains("Race on bytes 4 to 7 of window 0", "on rank 1", "Missing: quiet() between them");
    }

    @Setup.OnEachPath
    void aPutRacesWithAnotherRanksGetAcrossABarrierThatCompletesNothing(Setup setup) {
        launch(setup, (gin, context, window) -> putThenGet(gin, context, window, BarrierLevel.PUT_AND_GET));
        assertThat(Reports.of(() ->
                        launch(setup, (gin, context, window) -> putThenGet(gin, context, window, BarrierLevel.NONE))))
                .containsSubsequence("rank 0: GinContext.putValue", "rank 1: GinContext.get", "Missing: quiet()");
    }

    @Test
    void aResetRacesWithASignalOnItsWay() {
        assertThat(Reports.of(() -> launch(Setup.SHM, (gin, context, _) -> {
                    if (gin.rank() == 0) {
                        context.signal(1, 2);
                    } else {
                        context.resetSignal(2);
                    }
                    context.barrier();
                })))
                .contains("bytes 128 to 135 of the signals", "GinContext.signal", "GinContext.resetSignal");
    }

    @Test
    void aPutToMemoryThatItsOwnerHasFreedIsNotLostSilently() {
        assertThat(Reports.of(() -> launch(Setup.SHM, (gin, context, _) -> {
                    Arena arena = Arena.ofShared();
                    Window window = gin.register(arena.allocate(8));
                    if (gin.rank() == 0) {
                        context.putValue(1, window, 0, VALUE, 8);
                    } else {
                        arena.close();
                    }
                })))
                .contains("Rank 1 freed the memory of window 1", "GinContext.putValue");
    }

    @Test
    @FullMatrixOnly
    void twoThreadsMustNotPostAtOnceUnlessTheContextIsThreadSafe() {
        assertThat(Reports.of(() -> launch(Setup.SHM, (gin, context, _) -> {
                    CountDownLatch called = new CountDownLatch(2);
                    try (var threads = Executors.newCachedThreadPool()) {
                        for (int i = 0; i < 2 && gin.rank() == 0; i++) {
                            var _ = threads.submit(() -> {
                                context.signal(1, 0);
                                for (called.countDown(); called.getCount() > 0; ) {
                                    context.signal(1, 0);
                                }
                            });
                        }
                    }
                })))
                .contains("Two threads", "GinContext.signal");
    }

    private static void putThenGet(Gin gin, GinContext context, Window window, BarrierLevel level) {
        if (gin.rank() == 0) {
            context.putValue(1, window, 0, VALUE, 8);
        }
        context.barrier(gin.world(), 0, level);
        if (gin.rank() == 1) {
            context.get(1, window, 8, window, 0, 8);
        }
    }

    private static long[] words(Window window) {
        return window.segment().toArray(JAVA_LONG);
    }

    private static void launch(Setup setup, Program program) {
        var settings = Reports.strict(setup).with("timeout", "60s").settingsOfPe();
        settings.apply(0); // a skip must come from the test's own thread
        Job.launch(2, settings, job -> {
            try (Gin gin = Gin.open(job.world())) {
                try {
                    program.run(gin, gin.createContext(), gin.allocate(24));
                } catch (Exception | AssertionError e) {
                    job.abort(e.toString());
                    throw e;
                }
            }
        });
    }
}
