package dev.gda.job;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Settings;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class JobTest {
    @Test
    void startedAloneItIsAJobOfOne() {
        try (Job job = Job.join(Settings.builder().environment(Map.of()).build())) {
            assertThat(job.size()).isOne();
            assertThat(job.world().allGather(new byte[] {7})).containsExactly(new byte[] {7});
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 3, 7, 16})
    void allGatherOrdersByRank(int size) {
        Job.launch(size, job -> {
            for (int round = 0; round < 3; round++) {
                List<byte[]> all = job.world().allGather(new byte[job.rank() * 1000 + round]);
                assertThat(all).hasSize(size);
                for (int rank = 0; rank < size; rank++) {
                    assertThat(all.get(rank)).hasSize(rank * 1000 + round);
                }
            }
        });
    }

    @Test
    void aLargeMessageArrivesWhole() {
        Job.launch(2, job -> {
            byte[] mine = new byte[8 << 20];
            mine[mine.length - 1] = (byte) (job.rank() + 1);
            assertThat(job.world().allGather(mine).get(1 - job.rank())[mine.length - 1])
                    .isEqualTo((byte) (2 - job.rank()));
        });
    }

    @Test
    void launchRethrowsTheCauseAndNotItsEchoes() {
        assertThatThrownBy(() -> Job.launch(4, job -> {
                    if (job.rank() == 2) {
                        throw new IOException("disk full");
                    }
                    job.world().barrier();
                }))
                .isExactlyInstanceOf(GdaException.class)
                .hasCauseInstanceOf(IOException.class);
    }

    @Test
    void survivorsGoOnAsAGroupWhenRankZeroFails() {
        AtomicInteger finished = new AtomicInteger();
        CountDownLatch joined = new CountDownLatch(5);
        Job.launch(5, job -> {
            joined.countDown();
            joined.await();
            if (job.rank() == 0) {
                job.abort("on purpose");
                return;
            }
            assertThatThrownBy(job.world()::barrier)
                    .isInstanceOfSatisfying(
                            PeerFailedException.class, e -> assertThat(e.rank()).isZero())
                    .hasMessageContaining("on purpose");
            Group survivors = job.group(4, 3, 2, 1);
            assertThat(survivors.allGather(new byte[] {(byte) job.rank()}))
                    .containsExactly(new byte[] {4}, new byte[] {3}, new byte[] {2}, new byte[] {1});
            survivors.barrier();
            finished.incrementAndGet();
        });
        assertThat(finished).hasValue(4);
    }

    @Test
    void aRankThatClosesEarlyFailsTheCollectiveOfAllOthers() {
        AtomicInteger told = new AtomicInteger();
        Job.launch(6, job -> {
            if (job.rank() != 4) {
                assertThatThrownBy(job.world()::barrier)
                        .isInstanceOfSatisfying(
                                PeerFailedException.class,
                                e -> assertThat(e.rank()).isEqualTo(4))
                        .hasMessageContaining("closed");
                told.incrementAndGet();
            }
        });
        assertThat(told).hasValue(5);
    }

    @Test
    void differentCollectivesAreReportedToAll() {
        Job.launch(3, job -> {
            Runnable call =
                    job.rank() == 1 ? job.world()::barrier : () -> job.world().allGather(new byte[1]);
            assertThatThrownBy(call::run).hasMessageContainingAll("barrier", "allGather", "same collective calls");
            job.world().barrier();
        });
    }

    @Test
    void theTimeoutNamesWhoIsAwaited() {
        CountDownLatch timedOut = new CountDownLatch(1);
        Settings hasty = Settings.builder().timeout(Duration.ofMillis(100)).build();
        assertThatThrownBy(() -> Job.launch(2, rank -> rank == 0 ? hasty : Settings.defaults(), job -> {
                    if (job.rank() == 1) {
                        timedOut.await();
                        return;
                    }
                    try {
                        job.world().barrier();
                    } finally {
                        timedOut.countDown();
                    }
                }))
                .isInstanceOf(GdaTimeoutException.class)
                .hasMessageContaining("rank 1 in barrier");
    }

    @Test
    void aGroupMustHoldItsCallerAndNoRankTwice() {
        Job.launch(2, job -> {
            assertThatThrownBy(() -> job.group(1 - job.rank())).isInstanceOf(IllegalArgumentException.class);
            assertThatThrownBy(() -> job.group(0, 1, 1)).isInstanceOf(IllegalArgumentException.class);
            assertThatThrownBy(() -> job.group(0, 1, 2)).isInstanceOf(IllegalArgumentException.class);
        });
    }
}
