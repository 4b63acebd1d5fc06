package dev.gda.it.observe;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.gda.api.GdaTimeoutException;
import dev.gda.api.Settings;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.job.Job;
import dev.gda.shmem.Compare;
import dev.gda.shmem.DataType;
import dev.gda.shmem.Shmem;
import dev.gda.testing.FullMatrixOnly;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** In every layer, a timeout says who waited for what, from which ranks, and the last value seen. */
class TimeoutMessageTest {
    /** Long enough for the set-up, which the limit also covers. */
    private static final Settings SETTINGS =
            Settings.builder().provider("shm").set("timeout", "2s").build();

    /** Both ranks set up, and then rank 1 alone waits. */
    private record Wait(AutoCloseable layer, Runnable call) {}

    static Stream<Arguments> waits() {
        return Stream.of(
                wait(
                        "Rank 1 timed out after .* waiting for rank 0 in barrier",
                        job -> new Wait(job, job.world()::barrier)),
                wait("for PE 0 in .*messages from it so far: \\d+.*The caller is rank 1, thread gda-rank-1", job -> {
                    Shmem shmem = Shmem.init(job);
                    return new Wait(shmem, shmem::barrierAll);
                }),
                wait("for all of 2 words on PE 1 .*; word 1 is 4, against 5. The caller is rank 1", job -> {
                    Shmem shmem = Shmem.init(job);
                    MemorySegment words = shmem.malloc(16).copyFrom(MemorySegment.ofArray(new long[] {5, 4}));
                    return new Wait(shmem, shmem.waitSet(words, DataType.LONG, Compare.EQ, 5)::waitAll);
                }),
                wait("for signal 0 on rank 1 to reach 3 \\(it is 0\\). The caller is rank 1", job -> {
                    Gin gin = Gin.open(job.world());
                    GinContext context = gin.createContext();
                    return new Wait(gin, () -> context.waitSignal(0, 3));
                }),
                wait("for the barrier count of rank 0 on rank 1 to reach 1 \\(it is 0\\)", job -> {
                    Gin reversed = Gin.open(job.group(1, 0));
                    return new Wait(reversed, reversed.createContext()::barrier);
                }),
                wait("for the lock at heap offset \\d+, with 1 ahead. .* Holding a lock: rank 0\\.", job -> {
                    Shmem shmem = Shmem.init(job);
                    MemorySegment lock = shmem.malloc(Long.BYTES);
                    if (job.rank() == 0) {
                        shmem.lock(lock, 0);
                    }
                    shmem.barrierAll();
                    return new Wait(shmem, () -> shmem.lock(lock, 0));
                }));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("waits")
    @FullMatrixOnly
    void theMessageSaysItAll(String expected, Function<Job, Wait> setUp) {
        CompletableFuture<Throwable> thrown = new CompletableFuture<>();
        CountDownLatch failed = new CountDownLatch(1);
        Job.launch(2, SETTINGS, job -> {
            Wait wait = setUp.apply(job);
            if (job.rank() == 1) {
                thrown.complete(catchThrowable(wait.call()::run));
                failed.countDown();
            }
            failed.await();
            job.abort("the test is over");
            wait.layer().close();
        });
        assertThat(thrown.join())
                .isInstanceOf(GdaTimeoutException.class)
                .message()
                .containsPattern(expected)
                .contains("Not waiting for any peer: rank 0.", "GDA_TIMEOUT");
    }

    @Test
    void aCallsOwnLimitDisturbsNoOtherRank() {
        Shmem.launch(2, shmem -> {
            MemorySegment word = shmem.malloc(Long.BYTES);
            assertThatThrownBy(() -> shmem.waitUntilLong(word, 0, Compare.GT, 3, Duration.ofMillis(5)))
                    .hasMessageContaining(
                            "to be GT 3; it is 0. The caller is rank %d, thread gda-rank-%<d. If that", shmem.myPe());
        });
    }

    private static Arguments wait(String expected, Function<Job, Wait> setUp) {
        return Arguments.of(expected, setUp);
    }
}
