package dev.gda.tck.cases;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.MessageHandler;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.testing.Eventually;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Send and receive. */
public abstract class MessageCases extends Cases {
    protected MessageCases(Subject subject) {
        super(subject);
    }

    @Sample
    @Test
    void messagesOfEachSizeArriveInOrderAsTheyWereSent() {
        MemorySegment payload = MemorySegment.ofArray(new byte[QueuePair.MESSAGE_LIMIT + 1]);
        for (int bytes = 0; bytes <= QueuePair.MESSAGE_LIMIT; bytes++) {
            queue.send(0x80402000 + bytes, randomize(payload, bytes), 1, bytes, Post.DEFER_DOORBELL);
        }
        queue.ringDoorbell();
        int[] next = new int[1];
        receive(QueuePair.MESSAGE_LIMIT + 1, (number, buffer, offset, bytes) -> {
            assertThat(number).isEqualTo(0x80402000 + next[0]);
            assertThat(bytes).isEqualTo(next[0]++);
            assertSame(buffer.asSlice(offset, bytes), randomize(payload, bytes).asSlice(1, bytes));
        });
        assertThat(targetQueue.receive(1, (_, _, _, _) -> {})).isZero();
    }

    @Sample
    @ParameterizedTest
    @EnumSource
    void aMessageComesAfterTheDataBeforeIt(Owner owner) {
        expose(owner, SIZE);
        for (int i = 1; i <= scaled(100); i++) {
            local.segment().fill((byte) i);
            put(0, 0, SIZE, Post.DEFER_DOORBELL);
            queue.send(i, Post.DEFAULT);
            receive(1, (_, _, _, _) -> assertSame(exposed.segment(), local.segment()));
            queue.quiet();
        }
    }

    @Test
    void receiveKeepsToItsLimit() {
        for (int i = 0; i < 3; i++) {
            queue.send(i, Post.DEFAULT);
        }
        queue.quiet();
        assertThat(targetQueue.receive(0, (_, _, _, _) -> {})).isZero();
        List<Integer> numbers = new ArrayList<>();
        receive(2, (number, _, _, _) -> numbers.add(number));
        assertThat(numbers).containsExactly(0, 1);
    }

    @Test
    void aMessageWhoseHandlerThrowsIsNotDeliveredAgain() {
        queue.send(1, Post.DEFAULT);
        queue.send(2, Post.DEFAULT);
        assertThatThrownBy(() -> receive(1, (_, _, _, _) -> {
                    throw new ArithmeticException();
                }))
                .isInstanceOf(ArithmeticException.class);
        receive(1, (number, _, _, _) -> assertThat(number).isEqualTo(2));
    }

    @Sample
    @Test
    void aSlowReceiverHoldsTheSenderBackAndLosesNothing() {
        connect(NAMED.withDepth(4).withReceiveDepth(3));
        int accepted = sendUntilHeldBack(queue);
        assertThat(accepted).isGreaterThanOrEqualTo(3);
        int all = accepted + scaled(200);
        CompletableFuture<Void> sender = inThread(() -> {
            for (int i = accepted; i < all; i++) {
                queue.send(i, Post.DEFAULT);
            }
            queue.quiet();
        });
        int[] next = new int[1];
        receive(all, (number, _, _, _) -> assertThat(number).isEqualTo(next[0]++));
        finish(sender);
    }

    @Test
    void oneThreadReceivesWhileAnotherPosts() {
        int count = scaled(1000);
        List<QueuePair> queues = List.of(queue, targetQueue);
        inParallel(4, thread -> {
            QueuePair own = queues.get(thread / 2);
            if (thread % 2 == 0) {
                for (int i = 0; i < count; i++) {
                    own.send(i, Post.DEFAULT);
                }
                own.quiet();
            } else {
                int[] next = new int[1];
                Eventually.await("all messages", () -> {
                    own.receive(64, (number, _, _, _) -> assertThat(number).isEqualTo(next[0]++));
                    return next[0] == count;
                });
            }
        });
    }

    /** Sends 0, 1, 2 and so on until the queue stays full, and returns how many. */
    static int sendUntilHeldBack(QueuePair sender) {
        int accepted = 0;
        for (int refusals = 0; refusals < 20; ) {
            if (sender.trySend(accepted, MemorySegment.NULL, 0, 0, Post.DEFAULT, 0)) {
                refusals = 0;
                assertThat(++accepted).as("messages that nobody has received").isLessThan(50_000);
            } else {
                refusals++;
                LockSupport.parkNanos(1_000_000);
            }
        }
        return accepted;
    }

    private void receive(int count, MessageHandler handler) {
        int[] left = {count};
        Eventually.await(count + " messages", () -> (left[0] -= targetQueue.receive(left[0], handler)) == 0);
    }
}
