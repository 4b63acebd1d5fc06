package dev.gda.it.rdma;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.job.Job;
import dev.gda.job.Rendezvous;
import dev.gda.shmem.Compare;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.RegisteredBuffer;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SignalOp;
import dev.gda.shmem.Team;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.ExhaustiveOnly;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Whole shmem programs over verbs. */
class JobsInGuest {
    private static final int BLOCK = 64 << 10;

    @ExhaustiveOnly
    @Test
    void theSortExampleRunsInTwoProcesses(@TempDir Path folder) throws Exception {
        List<String> lines =
                new Random(1).longs(500).mapToObj(Long::toHexString).toList();
        Path in = Files.write(folder.resolve("in"), lines);
        Path out = folder.resolve("out");
        long before = Guest.bytesSent(0);

        try (Rendezvous rendezvous = Rendezvous.open(2, Guest.settings().build());
                ChildJvm first = sorter(rendezvous, 0, in, out);
                ChildJvm second = sorter(rendezvous, 1, in, out)) {
            first.awaitSuccess();
            second.awaitSuccess();
        }

        assertThat(Files.readAllLines(out)).isEqualTo(lines.stream().sorted().toList());
        assertThat(Guest.bytesSent(0) - before).isGreaterThan(Files.size(in) / 8);
    }

    @Test
    void fourRanksUseBothIsolatedRails() {
        long[] before =
                IntStream.range(0, Guest.DEVICES).mapToLong(Guest::bytesSent).toArray();

        Job.launch(4, Guest.twoHosts(2, Guest.settings()), job -> Shmem.run(job, JobsInGuest::allToAllWithSignals));

        for (int device = 0; device < Guest.DEVICES; device++) {
            assertThat(Guest.bytesSent(device) - before[device])
                    .as("bytes sent by rxe" + device)
                    .isGreaterThan(BLOCK);
        }
    }

    @Test
    void aMixedJobMapsNeighboursAndKeepsOneAtomicityDomain() {
        // The NICs do the atomics, for neighbours too.
        var settings = Guest.twoHosts(2, Guest.settings().provider("shm,verbs").set("rails", "0"));
        Job.launch(
                4,
                settings,
                job -> Shmem.run(job, shmem -> {
                    MemorySegment word = shmem.malloc(Long.BYTES);
                    assertThat(shmem.mapped(word, shmem.myPe() ^ 1)).isNotNull();
                    assertThat(shmem.mapped(word, shmem.myPe() ^ 2)).isNull();
                    allToAllWithSignals(shmem);
                    collectives(shmem);
                }));
    }

    @Test
    void buffersWorkRegisteredDeregisteredAndOnTheJavaHeap() {
        Job.launch(
                2,
                Guest.twoHosts(1, Guest.settings()),
                job -> Shmem.run(job, shmem -> {
                    // More than the staging area holds, and not a whole number of its pieces.
                    int bytes = (1 << 20) + 12_345;
                    MemorySegment inbox = shmem.malloc(bytes);
                    if (shmem.myPe() == 1) {
                        return;
                    }
                    try (Arena arena = Arena.ofShared()) {
                        MemorySegment own = arena.allocate(bytes);
                        long pinned = pinnedKiB();
                        try (RegisteredBuffer _ = shmem.register(own)) {
                            roundTrip(shmem, inbox, own, 1);
                            assertThat(pinnedKiB() - pinned)
                                    .as("KiB pinned: the buffer on both NICs, and no staging area")
                                    .isBetween(2L * bytes >> 10, 3L * bytes >> 10);
                        }
                        assertThat(pinnedKiB() - pinned).isLessThan(bytes >> 10);
                        roundTrip(shmem, inbox, own, 2);
                        roundTrip(shmem, inbox, MemorySegment.ofArray(new byte[bytes]), 3);
                    }
                }));
    }

    private static ChildJvm sorter(Rendezvous rendezvous, int rank, Path in, Path out) {
        List<String> flags =
                List.of("-Dgda.provider=verbs", "-Dgda.devices=rxe" + 2 * rank, "-Dgda.heap=1m", "-Dgda.liveness=4m");
        return ChildJvm.start(flags, rendezvous.environment(rank), "Sort", in.toString(), out.toString());
    }

    private static void allToAllWithSignals(Shmem shmem) {
        int me = shmem.myPe();
        int n = shmem.nPes();
        MemorySegment inbox = shmem.malloc((long) n * BLOCK);
        MemorySegment words = shmem.malloc(2 * Long.BYTES);
        for (int pe = 0; pe < n; pe++) {
            shmem.putSignal(inbox, (long) me * BLOCK, block(me * n + pe), 0, BLOCK, words, 0, 1, SignalOp.ADD, pe);
        }
        shmem.waitUntilLong(words, 0, Compare.EQ, n);
        for (int pe = 0; pe < n; pe++) {
            assertThat(inbox.asSlice((long) pe * BLOCK, BLOCK).mismatch(block(pe * n + me)))
                    .isEqualTo(-1);
        }

        long[] tickets = LongStream.generate(() -> shmem.atomicFetchAddLong(words, Long.BYTES, 1, 0))
                .limit(10)
                .toArray();
        long[] all = new long[n * tickets.length];
        shmem.world().allGather(MemorySegment.ofArray(all), MemorySegment.ofArray(tickets));
        assertThat(all)
                .containsExactlyInAnyOrder(LongStream.range(0, all.length).toArray());
    }

    private static void collectives(Shmem shmem) {
        Team world = shmem.world();
        int me = world.myPe();

        MemorySegment received = shmem.malloc(BLOCK);
        world.broadcast(received, block(me), 3);
        assertThat(received.mismatch(block(3))).isEqualTo(-1);

        long[] sums = new long[3000];
        long[] mine = LongStream.range(0, sums.length).map(i -> i << me).toArray();
        world.allReduce(MemorySegment.ofArray(sums), MemorySegment.ofArray(mine), DataType.LONG, ReduceOp.SUM);
        assertThat(sums)
                .isEqualTo(LongStream.range(0, sums.length).map(i -> 15 * i).toArray());

        long[] column = new long[4];
        long[] row = {10L * me, 10L * me + 1, 10L * me + 2, 10L * me + 3};
        world.allToAll(MemorySegment.ofArray(column), MemorySegment.ofArray(row));
        assertThat(column).containsExactly(me, 10 + me, 20 + me, 30 + me);

        try (Team odd = world.splitStrided(1, 2, 2)) {
            if (odd != null) {
                MemorySegment value = MemorySegment.ofArray(new long[] {me});
                odd.allReduce(value, value, DataType.LONG, ReduceOp.SUM);
                assertThat(value.get(JAVA_LONG, 0)).isEqualTo(4);
            }
        }
    }

    private static void roundTrip(Shmem shmem, MemorySegment inbox, MemorySegment buffer, int seed) {
        MemorySegment expected = random((int) buffer.byteSize(), seed);
        shmem.put(inbox, buffer.copyFrom(expected), 1);
        shmem.fence();
        shmem.get(buffer.fill((byte) 0), inbox, 1);
        assertThat(buffer.mismatch(expected)).isEqualTo(-1);
    }

    private static MemorySegment block(int seed) {
        return random(BLOCK, seed);
    }

    private static MemorySegment random(int bytes, int seed) {
        byte[] data = new byte[bytes];
        new SplittableRandom(seed).nextBytes(data);
        return MemorySegment.ofArray(data);
    }

    private static long pinnedKiB() throws Exception {
        return Files.readAllLines(Path.of("/proc/self/status")).stream()
                .filter(line -> line.startsWith("VmPin:"))
                .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
                .sum();
    }
}
