package dev.gda.proxy;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/** Laps of small rings, in which a command that is lost, repeated, torn or out of turn leaves wrong data. */
public final class Traffic {
    private static final int PRODUCERS = 3;
    private static final int AREA = 64;

    private Traffic() {}

    /** Several threads on one ring. Each counts up by compare-and-swap, which sticks if a step goes astray. */
    public static void sharedRing(int slots, int rounds) {
        try (Rig rig = new Rig(false)) {
            RingProducer producer = rig.attach(
                            slots,
                            rig.connect(),
                            rig.connect(QueuePairOptions.DEFAULT.withDepth(4)).near())
                    .producer();
            inThreads(thread -> {
                int queuePair = thread % 2;
                long area = rig.address + (long) thread * AREA;
                long result = rig.source.address() + 8L * thread;
                long[] data = new long[6];
                MemorySegment inline = MemorySegment.ofArray(data);
                long last = 0;
                for (long round = 1; round <= rounds; round++) {
                    Arrays.fill(data, round);
                    producer.putInline(queuePair, inline, 0, area + 16, rig.key, 48, 0);
                    producer.atomicAdd(queuePair, area + 8, rig.key, round, 0);
                    last = producer.atomicCompareSwap(
                            queuePair, result, rig.source.key(), area, rig.key, round - 1, round, 0);
                }
                producer.await(queuePair, last);
                assertThat(rig.source.segment().getAtIndex(JAVA_LONG, thread)).isEqualTo(rounds - 1);
                assertCounted(rig, thread, rounds);
            });
        }
    }

    /** The same through queue pairs, each of which has a ring of its own. */
    public static void ownRings(int depth, int rounds) {
        try (Rig rig = new Rig(false)) {
            inThreads(thread -> {
                QueuePair queuePair =
                        rig.connect(QueuePairOptions.DEFAULT.withDepth(depth)).near();
                long area = rig.address + (long) thread * AREA;
                long[] data = new long[5];
                MemorySegment inline = MemorySegment.ofArray(data);
                for (long round = 1; round <= rounds; round++) {
                    Arrays.fill(data, round);
                    queuePair.putLong(round, area + 16, rig.key, Post.DEFAULT);
                    queuePair.putInline(inline, 0, area + 24, rig.key, 40, Post.DEFER_DOORBELL);
                    queuePair.atomicAdd(area + 8, rig.key, round, Post.DEFER_DOORBELL);
                    queuePair.atomicCompareSet(area, rig.key, round - 1, round, Post.DEFAULT);
                }
                queuePair.quiet();
                assertCounted(rig, thread, rounds);
            });
        }
    }

    /** For a JVM whose compiler is told to shuffle all that it may. */
    public static void main(String[] arguments) {
        int rounds = Integer.parseInt(arguments[0]);
        sharedRing(64, rounds);
        ownRings(64, rounds);
        sharedRing(2, rounds / 100);
        ownRings(1, rounds / 100);
    }

    private static void assertCounted(Rig rig, int thread, long rounds) {
        long[] expected = new long[AREA / Long.BYTES];
        Arrays.fill(expected, rounds);
        expected[1] = rounds * (rounds + 1) / 2;
        assertThat(rig.target.segment().asSlice((long) thread * AREA, AREA).toArray(JAVA_LONG))
                .isEqualTo(expected);
    }

    private static void inThreads(IntConsumer body) {
        IntStream.range(0, PRODUCERS)
                .mapToObj(thread ->
                        CompletableFuture.runAsync(() -> body.accept(thread), task -> new Thread(task).start()))
                .toList()
                .forEach(CompletableFuture::join);
    }
}
