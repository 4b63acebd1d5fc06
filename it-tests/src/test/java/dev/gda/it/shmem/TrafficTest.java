package dev.gda.it.shmem;

import static dev.gda.it.shmem.Data.zeros;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.job.JobCounters.ToPeer;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.Team;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.atomic.LongAccumulator;
import org.junit.jupiter.api.Test;

/** What collectives send over the network, by the queue pairs' counters. */
class TrafficTest {
    private static final Setup ALTERNATING_HOSTS = Setup.MIXED;

    @Test
    void onlyOnePeOfEachHostUsesTheNetwork() {
        ALTERNATING_HOSTS.launch(6, shmem -> {
            Team world = shmem.world();
            world.sync();
            for (long bytes : new long[] {8, 100_000}) {
                world.broadcast(zeros(bytes), zeros(bytes), 3);
                world.allGather(zeros(6 * bytes), zeros(bytes));
                world.collect(zeros(6 * bytes), zeros(bytes));
                world.allReduce(zeros(bytes), zeros(bytes), DataType.LONG, ReduceOp.SUM);
            }
            world.inclusiveScan(zeros(8), zeros(8), DataType.LONG, ReduceOp.SUM);
            world.exclusiveScan(zeros(8), zeros(8), DataType.LONG, ReduceOp.SUM);
            assertThat(queuePairs(shmem)).hasSize(shmem.myPe() < 2 ? 1 : 0);
        });
    }

    @Test
    void aHostsShortPartsCrossInOneMessage() {
        int rounds = 20;
        ALTERNATING_HOSTS.launch(8, shmem -> {
            for (int round = 0; round < rounds; round++) {
                shmem.world().allGather(zeros(64), zeros(8));
            }
            // A message is two requests, and a slow wait adds a few. A message for each part would make eight.
            if (shmem.myPe() < 2) {
                assertThat(queuePairs(shmem).getFirst().counters().requests()).isBetween(2L * rounds, 7L * rounds);
            }
        });
    }

    @Test
    void aShortAllToAllGoesOnlyToPesAPowerOfTwoAway() {
        Setup.MLX5.launch(8, shmem -> {
            shmem.world().allToAll(zeros(64), zeros(64));
            shmem.world().allToAllStrided(zeros(128), 16, zeros(64), 8, 8, 1);
            assertThat(queuePairs(shmem))
                    .map(queuePair -> Math.floorMod(queuePair.peer() - shmem.myPe(), 8))
                    .contains(1, 2, 4)
                    .doesNotContain(3, 5);
        });
    }

    @Test
    void aPowerOfTwoOfPesSwapInPairs() {
        Setup.MLX5.launch(8, shmem -> {
            shmem.world().sync();
            shmem.world().allGather(zeros(8000), zeros(1000));
            shmem.world().allReduce(zeros(80_000), zeros(80_000), DataType.LONG, ReduceOp.SUM);
            assertThat(queuePairs(shmem))
                    .map(queuePair -> queuePair.peer() ^ shmem.myPe())
                    .containsExactlyInAnyOrder(1, 2, 4);
        });
    }

    /** Among 10 PEs a slot holds 16 KiB. The last 8 bytes of a part travel in a header, which has its own doorbell. */
    @Test
    void theSlotsOfALargeTeamShareADoorbell() {
        int pes = 10;
        int rounds = 21; // two undo each other
        int words = (64 << 10) / Long.BYTES + 1;
        Setup.MLX5.launch(pes, shmem -> {
            MemorySegment data = shmem.malloc(8L * words * pes);
            for (int i = 0; i < words * pes; i++) {
                data.setAtIndex(JAVA_LONG, i, (long) shmem.myPe() * words * pes + i);
            }
            for (int round = 0; round < rounds; round++) {
                shmem.world().allToAll(data, data);
            }
            for (int i = 0; i < words * pes; i++) {
                assertThat(data.getAtIndex(JAVA_LONG, i))
                        .isEqualTo((long) (i / words) * words * pes + shmem.myPe() * words + i % words);
            }
            // A round has five pieces. Credit, barriers, full staging memory and slow waits ring too.
            assertThat(queuePairs(shmem))
                    .anyMatch(queuePair -> queuePair.counters().doorbells() < 5L * rounds);
        });
    }

    @Test
    void theCreditForAnAllToAllRidesOnTheNextOne() {
        int pes = 10;
        int rounds = 20;
        Setup.MLX5.launch(pes, shmem -> {
            MemorySegment dest = zeros(pes * (50L << 10));
            MemorySegment source = zeros(dest.byteSize());
            for (int round = 0; round < rounds; round++) {
                shmem.world().allToAll(dest, source);
            }
            assertThat(queuePairs(shmem))
                    .anyMatch(queuePair -> queuePair.counters().doorbells() < 2L * rounds);
        });
    }

    /** Among 8 PEs, two neighbours end up with the same 16 KiB of 64. */
    @Test
    void anAllReduceSwapsSmallPartsWhole() {
        int rounds = 40;
        LongAccumulator fewest = new LongAccumulator(Math::min, Long.MAX_VALUE);
        Setup.MLX5.launch(8, shmem -> {
            MemorySegment data = zeros(64 << 10);
            for (int round = 0; round < rounds; round++) {
                shmem.world().allReduce(data, data, DataType.LONG, ReduceOp.SUM);
            }
            queuePairs(shmem).stream()
                    .filter(queuePair -> queuePair.peer() == (shmem.myPe() ^ 1))
                    .forEach(queuePair -> fewest.accumulate(queuePair.counters().doorbells()));
        });
        assertThat(fewest.get()).isBetween((long) rounds, 2L * rounds - 1);
    }

    private static List<ToPeer> queuePairs(Shmem shmem) {
        return shmem.job().counters().queuePairs();
    }
}
