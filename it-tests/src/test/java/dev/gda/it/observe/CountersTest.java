package dev.gda.it.observe;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Settings;
import dev.gda.job.JobCounters;
import dev.gda.shmem.Shmem;
import java.lang.foreign.MemorySegment;
import org.junit.jupiter.api.Test;

class CountersTest {
    private static final Settings PROXIED =
            Settings.builder().provider("shm").set("proxy", "on").build();

    @Test
    void aJobCountsByQueuePairAndByProxy() {
        Shmem.launch(3, PROXIED, shmem -> {
            MemorySegment word = shmem.malloc(Long.BYTES);
            int next = (shmem.myPe() + 1) % 3;
            JobCounters before = shmem.job().counters();
            for (int i = 0; i < 100; i++) {
                shmem.putLong(word, 0, i, next);
            }
            shmem.quiet();
            JobCounters after = shmem.job().counters();
            assertThat(requests(after, next) - requests(before, next)).isBetween(100L, 102L);
            assertThat(requests(after, (next + 1) % 3)).isEqualTo(requests(before, (next + 1) % 3));
            assertThat(after.proxies()).hasSize(1);
            shmem.close();
            assertThat(shmem.job().counters().queuePairs()).isEmpty();
        });
    }

    @Test
    void barriersConnectOnlyRanksAPowerOfTwoAway() {
        Shmem.launch(16, PROXIED, shmem -> {
            for (int i = 0; i < 10; i++) {
                shmem.barrierAll();
            }
            assertThat(shmem.job().counters().queuePairs()).hasSizeBetween(4, 7);
        });
    }

    private static long requests(JobCounters counters, int peer) {
        return counters.queuePairs().stream()
                .filter(one -> one.peer() == peer)
                .mapToLong(one -> one.counters().requests())
                .sum();
    }
}
