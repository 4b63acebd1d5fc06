package dev.gda.it.sim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.sim.Simulation;
import dev.gda.testing.Eventually;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** A receiver that is not ready stops the NIC, so these tests fill the send ring for certain. */
class BackPressureTest {
    private static final String RINGS = "dev.gda.it.sim.Pair#everyKindOfRing";
    private static final Executor NEW_THREAD =
            task -> Thread.ofPlatform().daemon().start(task);

    @ParameterizedTest
    @MethodSource(RINGS)
    void aRingFullOfTheLargestRequestsHoldsTheNextBackAndLosesNothing(Simulation simulation) {
        for (int depth : List.of(1, 63, QueuePairOptions.MAX_DEPTH)) {
            try (Pair pair = stalled(simulation, depth)) {
                int inline = pair.origin.capabilities().inlineLimit();
                MemorySegment ones = MemorySegment.ofArray(new byte[inline]).fill((byte) 1);
                int accepted = 0;
                while (pair.queue.tryPutInline(
                        ones, 0, pair.remote.address() + 8L * accepted, pair.remote.key(), inline, Post.DEFAULT, 0)) {
                    accepted++;
                }
                assertThat(accepted).isBetween(depth - 2, depth - 1);
                CompletableFuture<Void> waiting = CompletableFuture.runAsync(
                        () -> {
                            pair.putLong(Pair.SIZE - 8, 7, Post.DEFAULT);
                            pair.queue.quiet();
                        },
                        NEW_THREAD);
                Eventually.await(
                        "the post to stall", () -> pair.queue.counters().stalls() > 2);
                assertThat(waiting).isNotDone();
                assertThat(pair.landed(0)).as("what is behind the held message").isZero();

                assertThat(receive(pair.targetQueue, 2)).containsExactly(0, 1);

                assertThat(waiting).succeedsWithin(Eventually.PATIENCE);
                assertThat(pair.landed(Pair.SIZE - 8)).isEqualTo(7);
                for (int i = 0; i < accepted; i++) {
                    assertThat(pair.landed(8L * i)).isEqualTo(0x0101010101010101L);
                }
            }
        }
    }

    @ParameterizedTest
    @MethodSource(RINGS)
    void theSmallestQueuesCarryAStreamOfMessages(Simulation simulation) {
        try (Pair pair =
                new Pair(simulation, QueuePairOptions.DEFAULT.withDepth(2).withReceiveDepth(1))) {
            CompletableFuture<Void> sender = CompletableFuture.runAsync(
                    () -> IntStream.range(0, 150).forEach(i -> pair.queue.send(i, Post.COMPLETION)), NEW_THREAD);
            assertThat(receive(pair.targetQueue, 150))
                    .isEqualTo(IntStream.range(0, 150).boxed().toList());
            assertThat(sender).succeedsWithin(Eventually.PATIENCE);
        }
    }

    @ParameterizedTest
    @MethodSource(RINGS)
    void aCallThatThrowsLeavesNoLockHeldAndNoHalfWrittenRequest(Simulation simulation) {
        int safe = Post.THREAD_SAFE;
        MemorySegment freed;
        try (Arena arena = Arena.ofConfined()) {
            freed = arena.allocate(32);
        }
        try (Pair pair = stalled(simulation, 4)) {
            QueuePair queue = pair.queue;
            long to = pair.remote.address();
            int key = pair.remote.key();
            assertThrowsUnlocked(
                    queue, IllegalStateException.class, () -> queue.putInline(freed, 0, to, key, 31, safe));
            assertThrowsUnlocked(queue, IllegalStateException.class, () -> queue.send(0, freed, 0, 31, safe));
            assertThrowsUnlocked(queue, IllegalArgumentException.class, () -> queue.hasCompleted(1000, safe));
            while (queue.freeSlots(safe) > 0) {
                pair.putLong(0, 5, safe);
            }
            assertThrowsUnlocked(
                    queue, IllegalStateException.class, () -> pair.putLong(0, 6, safe | Post.SKIP_SLOT_CHECK));
            Thread.currentThread().interrupt();
            assertThrowsUnlocked(queue, GdaException.class, () -> pair.putLong(0, 6, safe));

            receive(pair.targetQueue, 2);
            queue.quiet(safe);
            assertThat(pair.landed(0)).isEqualTo(5);

            pair.putLong(Pair.SIZE, 1, safe);
            assertThrowsUnlocked(queue, PostFailedException.class, () -> queue.quiet(safe));
            assertThrowsUnlocked(queue, PostFailedException.class, () -> pair.putLong(0, 1, safe));
            assertThrowsUnlocked(queue, PostFailedException.class, () -> queue.atomicFetchAdd(to, key, 1, safe));
            assertThrowsUnlocked(queue, PostFailedException.class, () -> queue.poll(1, safe, (_, _) -> {}));
        }
    }

    @ParameterizedTest
    @MethodSource(RINGS)
    void aReceiverThatGoesAwayEndsTheWaitAsRetriesExceeded(Simulation simulation) {
        try (Pair pair = stalled(simulation, 4)) {
            assertThat(pair.failureOf(pair.target::close).status()).isEqualTo(Status.RETRIES_EXCEEDED);
        }
    }

    /** Returns a pair whose second message waits for the only receive, which the first one holds. */
    private static Pair stalled(Simulation simulation, int depth) {
        Pair pair =
                new Pair(simulation, QueuePairOptions.DEFAULT.withDepth(depth).withReceiveDepth(1));
        pair.queue.send(0, Post.DEFAULT);
        pair.queue.quiet();
        pair.queue.send(1, Post.DEFAULT);
        return pair;
    }

    private static List<Integer> receive(QueuePair queue, int count) {
        List<Integer> numbers = new ArrayList<>();
        Eventually.await(count + " messages", () -> {
            queue.receive(count, (number, _, _, _) -> numbers.add(number));
            return numbers.size() == count;
        });
        return numbers;
    }

    private static void assertThrowsUnlocked(QueuePair queue, Class<?> type, Runnable call) {
        assertThatThrownBy(call::run).isInstanceOf(type);
        Thread.interrupted();
        assertThat(CompletableFuture.supplyAsync(() -> queue.mark(Post.THREAD_SAFE), NEW_THREAD))
                .succeedsWithin(Eventually.PATIENCE);
    }
}
