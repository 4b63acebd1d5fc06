package dev.gda.it.sim;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Operation;
import dev.gda.api.Post;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.sim.Simulation;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Every index, record, epoch, colour and sequence number starts just short of a power of two, and crosses it. */
@FullMatrixOnly
class IndexWrapTest {
    private static final int SHORT_BY = 21;
    private static final int ROUNDS = 200;
    private static final int COUNTER = Pair.SIZE - Long.BYTES;

    static Stream<Simulation> nearABoundary() {
        return Pair.everyKindOfRing()
                .flatMap(ring -> Stream.of(16, 24, 31, 32).map(bits -> ring.startAt((1L << bits) - SHORT_BY)));
    }

    @ParameterizedTest
    @MethodSource("nearABoundary")
    void everyOperationWorksAcrossIt(Simulation simulation) {
        try (Pair pair =
                new Pair(simulation, QueuePairOptions.DEFAULT.withDepth(13).withReceiveDepth(5))) {
            SplittableRandom random = new SplittableRandom(1);
            byte[] bytes = new byte[Pair.SIZE / 2];
            random.nextBytes(bytes);
            MemorySegment source = pair.local.segment().copyFrom(MemorySegment.ofArray(bytes));
            MemorySegment model = MemorySegment.ofArray(new long[Pair.SIZE / Long.BYTES]);
            List<Integer> received = new ArrayList<>();
            for (int round = 0; round < ROUNDS; round++) {
                for (int limit : List.of(pair.origin.capabilities().inlineLimit(), 5000, 40)) {
                    int length = random.nextInt(limit + 1);
                    int from = random.nextInt(bytes.length - length);
                    int to = random.nextInt(bytes.length - length);
                    int options = random.nextBoolean() ? Post.COMPLETION : Post.DEFER_DOORBELL;
                    pair.queue.put(
                            source,
                            from,
                            pair.local.key(),
                            pair.remote.address() + to,
                            pair.remote.key(),
                            length,
                            options);
                    MemorySegment.copy(source, from, model, to, length);
                }
                pair.queue.atomicAdd(pair.remote.address() + COUNTER, pair.remote.key(), 3, Post.DEFAULT);
                pair.queue.send(round, source, round, 9, Post.COMPLETION);
                if (round % 4 == 3) {
                    receiveUpTo(round + 1, pair, source, received);
                }
            }
            pair.get(bytes.length, 0, bytes.length, Post.DEFAULT);
            assertThat(pair.queue.atomicCompareSwap(
                            pair.remote.address() + COUNTER, pair.remote.key(), 3 * ROUNDS, -1, Post.DEFAULT))
                    .isEqualTo(3 * ROUNDS);
            pair.queue.quiet();

            model.set(JAVA_LONG, COUNTER, -1);
            assertThat(pair.exposed.segment().mismatch(model)).isEqualTo(-1);
            assertThat(source.asSlice(bytes.length).mismatch(model.asSlice(0, bytes.length)))
                    .isEqualTo(-1);
            assertThat(received).isEqualTo(IntStream.range(0, ROUNDS).boxed().toList());
        }
    }

    @ParameterizedTest
    @MethodSource("nearABoundary")
    void anErrorJustBeyondItBlamesTheRightRequest(Simulation simulation) {
        try (Pair pair = new Pair(simulation)) {
            for (int i = 0; i < SHORT_BY + 1; i++) {
                pair.putLong(0, i, Post.DEFER_DOORBELL);
            }
            pair.get(0, Pair.SIZE, 8, Post.DEFER_DOORBELL);
            assertThat(pair.failureOf(() -> pair.putLong(0, -1, Post.DEFAULT)))
                    .extracting("status", "operation")
                    .containsExactly(Status.REMOTE_ACCESS, Operation.GET);
            assertThat(pair.landed(0)).isEqualTo(SHORT_BY);
        }
    }

    private static void receiveUpTo(int count, Pair pair, MemorySegment source, List<Integer> received) {
        Eventually.await(count + " messages", () -> {
            pair.targetQueue.receive(count, (round, buffer, offset, length) -> {
                assertThat(buffer.asSlice(offset, length).toArray(JAVA_BYTE))
                        .isEqualTo(source.asSlice(round, 9).toArray(JAVA_BYTE));
                received.add(round);
            });
            return received.size() == count;
        });
    }
}
