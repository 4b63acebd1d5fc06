package dev.gda.tck.cases;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Post;
import dev.gda.testing.Eventually;
import dev.gda.testing.Resources;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Connecting, ending waits, and closing. */
public abstract class LifecycleCases extends Cases {
    /** What another thread closes under a poster. */
    enum Closed {
        QUEUE_PAIR,
        DEVICE,
        PEERS_DEVICE
    }

    protected LifecycleCases(Subject subject) {
        super(subject);
    }

    @Test
    void aQueuePairConnectsOnceAndBeforeItPosts() {
        assertThatIllegalStateException().isThrownBy(() -> queue.connect(targetQueue.endpoint()));
        assertQueueWorks();
        queue = origin.createQueuePair();
        assertThatIllegalStateException()
                .isThrownBy(() -> putLong(0, 1, Post.DEFAULT))
                .withMessageContaining("connect");
    }

    @Sample
    @Test
    void useAfterCloseThrows() {
        int key = remote.key();
        byte[] descriptor = exposed.descriptor();
        origin.close();
        origin.close();
        queue.close();
        for (ThrowingCallable use : List.<ThrowingCallable>of(
                () -> queue.putLong(1, remote.address(), key, Post.DEFAULT),
                () -> queue.send(1, Post.DEFAULT),
                () -> queue.receive(1, (_, _, _, _) -> {}),
                queue::quiet,
                queue::endpoint,
                local::key,
                remote::key,
                origin::createQueuePair,
                () -> origin.allocate(8),
                () -> origin.importRegion(descriptor))) {
            assertThatIllegalStateException().isThrownBy(use).withMessageContaining("closed");
        }
        assertZero(exposed.segment());
    }

    @Sample
    @Test
    void abortEndsAWaitWithItsCause() {
        CompletableFuture<Void> waiter = inThread(blockedSender());
        queue.abort(new PeerFailedException(3, "rank 3 is gone"));
        assertThat(outcome(waiter))
                .hasMessageContaining("rank 3 is gone")
                .isInstanceOfSatisfying(
                        PeerFailedException.class, e -> assertThat(e.rank()).isEqualTo(3));
        assertThatThrownBy(queue::quiet).isInstanceOf(PeerFailedException.class);
    }

    @Test
    void closeEndsAWait() {
        CompletableFuture<Void> waiter = inThread(blockedSender());
        queue.close();
        assertThat(outcome(waiter)).isInstanceOf(IllegalStateException.class);
    }

    @Test
    void anInterruptEndsAWaitAndStaysSet() {
        Runnable sender = blockedSender();
        finish(inThread(() -> {
            Thread.currentThread().interrupt();
            assertThatThrownBy(sender::run).isInstanceOf(GdaException.class).hasMessageContaining("Interrupted");
            assertThat(Thread.interrupted()).isTrue();
        }));
    }

    @Test
    void theTimeoutEndsAWaitAndNamesThePeer() {
        origin = open(settings().timeout(Duration.ofMillis(300)).build());
        assertThatThrownBy(blockedSender()::run)
                .isInstanceOf(GdaTimeoutException.class)
                .hasMessageContaining(PEER);
    }

    @Test
    void aPeerThatClosesEndsAWait() {
        CompletableFuture<Void> waiter = inThread(blockedSender());
        targetQueue.close();
        assertPeerLost(outcome(waiter));
    }

    @Test
    void whatHasCompletedOutlivesTheSendersClose() {
        putLong(0, 5, Post.DEFAULT);
        queue.send(6, Post.DEFAULT);
        queue.quiet();
        origin.close();
        assertThat(landed(0)).isEqualTo(5);
        Eventually.await(
                "the message",
                () -> targetQueue.receive(
                                1, (number, _, _, _) -> assertThat(number).isEqualTo(6))
                        == 1);
    }

    @ParameterizedTest
    @CsvSource({"QUEUE_PAIR,LIBRARY", "QUEUE_PAIR,CALLER", "DEVICE,LIBRARY", "DEVICE,CALLER", "PEERS_DEVICE,CALLER"})
    void aCloseUnderRunningThreadsThrowsInThemAndCrashesNothing(Closed closed, Owner owner) {
        for (int round = 0; round < scaled(closed == Closed.PEERS_DEVICE ? 2 : 6); round++) {
            origin = open();
            target = open();
            connect(NAMED.withDepth(8));
            local = origin.allocate(SIZE);
            expose(owner, SIZE);
            long from = local.address();
            int localKey = local.key();
            long to = remote.address();
            int key = remote.key();
            CompletableFuture<Void> poster = inThread(() -> {
                while (true) {
                    queue.putLong(1, to, key, Post.DEFAULT);
                    queue.put(from, localKey, to + 8, key, SIZE - 8, Post.DEFER_DOORBELL);
                    queue.get(from, localKey, to, key, SIZE, Post.DEFAULT);
                }
            });
            CompletableFuture<Void> receiver =
                    inThread(() -> Eventually.await("the end", () -> queue.receive(1, (_, _, _, _) -> {}) < 0));
            Eventually.await("the first put", () -> landed(0) == 1);
            switch (closed) {
                case QUEUE_PAIR -> inParallel(2, _ -> queue.close());
                case DEVICE -> inParallel(2, _ -> origin.close());
                case PEERS_DEVICE -> target.close();
            }
            assertThat(outcome(poster)).isInstanceOfAny(IllegalStateException.class, GdaException.class);
            assertThat(outcome(receiver)).isInstanceOfAny(IllegalStateException.class, GdaException.class);
            origin.close();
            target.close();
        }
    }

    @Test
    void closingGivesBackThreadsDescriptorsAndMappings() {
        useTwoDevices();
        Resources before = Resources.now();
        for (int i = 0; i < scaled(5); i++) {
            useTwoDevices();
        }
        before.assertRestored();
    }

    private void useTwoDevices() {
        try (Device one = open();
                Device other = open()) {
            origin = one;
            target = other;
            connect(NAMED);
            for (Owner owner : Owner.values()) {
                expose(owner, SIZE);
                assertQueueWorks();
            }
        }
    }

    /** Returns a sender that waits for ever, since nobody receives. */
    private Runnable blockedSender() {
        connect(NAMED.withDepth(2).withReceiveDepth(2));
        MessageCases.sendUntilHeldBack(queue);
        return () -> {
            while (true) {
                queue.send(0, Post.DEFAULT);
            }
        };
    }
}
