package dev.gda.verbs;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.gda.api.CompletionHandler;
import dev.gda.api.MessageHandler;
import dev.gda.api.Operation;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.Status;
import dev.gda.testing.Allocations;
import dev.gda.testing.Eventually;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What reaches the driver, and what becomes of its answers, against the stand-in library. */
class VerbsQueuePairTest extends WithFakeNic {
    private static final MessageHandler IGNORE = (immediate, buffer, offset, bytes) -> {};
    private static final Executor NEW_THREAD = task -> new Thread(task).start();

    private List<Long> counted(Runnable work, String... counters) {
        Stream.of(counters).forEach(counter -> fake.set(counter, 0));
        work.run();
        return Stream.of(counters).map(fake::get).toList();
    }

    private void putLongs(int count, int options) {
        for (int i = 0; i < count; i++) {
            origin.putLong(i, remote.address() + 8L * i, remote.key(), options);
        }
    }

    @Test
    void aBatchIsOnePostOfInlineRequestsWithoutCompletions() {
        connect();
        assertThat(counted(() -> putLongs(32, Post.DEFER_DOORBELL), "posts")).containsExactly(0L);
        assertThat(counted(origin::ringDoorbell, "posts", "requests", "inlined", "signalled"))
                .containsExactly(1L, 32L, 32L, 0L);
    }

    @Test
    void aLongRunSignalsOncePerHalfQueueAndLosesNothing() {
        connect();
        assertThat(counted(() -> putLongs(1024, Post.DEFER_DOORBELL), "posts", "signalled"))
                .containsExactly(16L, 8L);
        origin.quiet();
        assertThat(region.segment().asSlice(0, 8 * 1024).toArray(JAVA_LONG))
                .isEqualTo(LongStream.range(0, 1024).toArray());
    }

    @Test
    void deferredInlineDataIsCopiedAtOnce() {
        connect();
        long[] source = {1};
        origin.putInline(MemorySegment.ofArray(source), 0, remote.address(), remote.key(), 8, Post.DEFER_DOORBELL);
        source[0] = 2;
        origin.quiet();
        assertThat(region.segment().get(JAVA_LONG, 0)).isEqualTo(1);
    }

    @Test
    void transfersAreSplitAtThePortsLimitAndKeepTheirFence() {
        fake.set("max_message", 1000);
        connect();
        region.segment().asSlice(0, 4500).fill((byte) 9);
        Runnable put = () ->
                origin.put(region.address(), region.key(), remote.address() + 8192, remote.key(), 4500, Post.FENCE);
        assertThat(counted(put, "posts", "requests", "longest", "fenced")).containsExactly(1L, 5L, 1000L, 5L);
        origin.quiet();
        assertThat(region.segment().asSlice(8192, 4500).toArray(JAVA_BYTE)).containsOnly(9);
    }

    @ParameterizedTest
    @CsvSource({
        "1, LOCAL_LENGTH",
        "2, LOCAL_OPERATION",
        "4, LOCAL_PROTECTION",
        "6, MEMORY_MANAGEMENT",
        "7, BAD_RESPONSE",
        "8, LOCAL_ACCESS",
        "9, REMOTE_INVALID_REQUEST",
        "10, REMOTE_ACCESS",
        "11, REMOTE_OPERATION",
        "12, RETRIES_EXCEEDED",
        "13, RECEIVER_NOT_READY",
        "16, REMOTE_ABORT",
        "19, GENERAL",
        "20, RETRIES_EXCEEDED"
    })
    void anErrorCompletionNamesStatusOperationAndPeer(int code, Status status) {
        connect();
        fake.set("fail_opcode", IbvWork.WR_RDMA_READ).set("fail_status", code);
        putLongs(2, Post.DEFER_DOORBELL);
        origin.get(region.address(), region.key(), remote.address(), remote.key(), 8, Post.DEFER_DOORBELL);
        putLongs(200, Post.DEFER_DOORBELL);

        PostFailedException failure = catchThrowableOfType(PostFailedException.class, origin::quiet);
        assertThat(List.<Object>of(failure.status(), failure.operation(), failure.peer()))
                .containsExactly(status, Operation.GET, "rank 7");
        assertThat(failure).hasMessageContaining("ibv_wc_status " + code + ", vendor code 0x81");
    }

    @Test
    void aRefusedPostFailsTheQueuePairAndEveryTagComesBack() {
        connect();
        fake.set("refuse_opcode", IbvWork.WR_SEND_WITH_IMM);
        origin.tryPut(0, 0, 0, 0, 0, Post.COMPLETION | Post.DEFER_DOORBELL, 1);
        origin.trySend(0, MemorySegment.NULL, 0, 0, Post.COMPLETION | Post.DEFER_DOORBELL, 2);
        origin.tryPut(0, 0, 0, 0, 0, Post.COMPLETION, 3);

        List<String> ends = new ArrayList<>();
        origin.poll(9, (tag, failure) -> ends.add(tag + " " + (failure == null ? "ok" : failure.getMessage())));
        assertThat(ends).hasSize(3).first().isEqualTo("1 ok");
        assertThat(ends.get(1)).contains("2 SEND to rank 7", "ibv_post_send", "errno 22");
        assertThat(ends.get(2)).contains("3 PUT to rank 7 failed with FLUSHED");
    }

    @Test
    void aBrokenCompletionQueueEndsTheWait() {
        connect();
        fake.set("poll_result", -2);
        putLongs(1, Post.DEFAULT);
        assertThatThrownBy(origin::quiet).hasMessageContaining("ibv_poll_cq returned -2");
        assertThatThrownBy(() -> target.receive(1, IGNORE)).hasMessageContaining("ibv_poll_cq returned -2");
    }

    @Test
    void flushedReceivesDoNotHideWhyASendFailed() {
        connect();
        origin.send(1, Post.DEFAULT);
        origin.putLong(0, remote.address(), remote.key() + 77, Post.DEFAULT);

        assertThat(origin.receive(1, IGNORE)).isZero();
        assertThatThrownBy(origin::quiet).hasMessageContaining("PUT to rank 7 failed with REMOTE_ACCESS");
        assertThat(target.receive(9, IGNORE)).isOne();
        assertThatThrownBy(() -> target.receive(1, IGNORE))
                .hasMessageContaining("RECEIVE to rank 7 failed with FLUSHED");
    }

    @Test
    void aHandlerThatThrowsLosesNoMessageAndNoBuffer() {
        options = options.withReceiveDepth(20);
        connect();
        List<Integer> seen = new ArrayList<>();
        for (int round = 0; round < 100; round += 20) {
            for (int i = round; i < round + 20; i++) {
                origin.send(i, MemorySegment.ofArray(new long[] {-i}), 0, 8, Post.DEFAULT);
            }
            MessageHandler handler = (immediate, buffer, offset, bytes) -> {
                assertThat(buffer.asSlice(offset, bytes).toArray(JAVA_LONG)).containsExactly(-immediate);
                seen.add(immediate);
                if (immediate % 20 == 3) {
                    throw new IllegalStateException("from the handler");
                }
            };
            assertThatIllegalStateException().isThrownBy(() -> target.receive(99, handler));
            assertThat(target.receive(99, handler)).isEqualTo(16);
        }
        origin.quiet();
        assertThat(seen).isEqualTo(IntStream.range(0, 100).boxed().toList());
    }

    @Test
    void aHandlerMayCloseItsQueuePair() {
        connect();
        origin.send(1, Post.DEFAULT);
        origin.send(2, Post.DEFAULT);
        assertThat(target.receive(9, (immediate, buffer, offset, bytes) -> target.close()))
                .isOne();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void closeWaitsForAThreadThatIsInsideTheDriver(boolean posting) throws InterruptedException {
        connect();
        long live = fake.get("live");
        fake.set("hold_calls", 1);
        var inside = CompletableFuture.runAsync(
                () -> {
                    while (true) {
                        if (posting) {
                            putLongs(1, Post.DEFAULT);
                        } else {
                            origin.receive(1, IGNORE);
                        }
                    }
                },
                NEW_THREAD);
        while (fake.get("calls_held") == 0) {
            Thread.sleep(1);
        }
        var closing = CompletableFuture.runAsync(origin::close, NEW_THREAD);
        Thread.sleep(100);
        long liveMeanwhile = fake.get("live");
        fake.set("hold_calls", 0);
        closing.join();

        assertThat(liveMeanwhile).isEqualTo(live);
        assertThat(fake.get("live")).isLessThan(live);
        assertThatThrownBy(inside::join).hasCauseInstanceOf(IllegalStateException.class);
    }

    @Test
    void theCountersShowAFailureThatNobodyHasPolled() {
        connect();
        putLongs(1, Post.DEFAULT);
        assertThat(origin.counters().failed()).isFalse();

        origin.putLong(1, remote.address(), ~remote.key(), Post.DEFAULT);

        Eventually.await("the failure", () -> origin.counters().failed());
    }

    @Test
    void noOperationAllocates() {
        connect();
        CompletionHandler done = (tag, failure) -> {};
        MemorySegment memory = region.segment();
        long here = region.address();
        long there = remote.address() + 4096;
        Allocations.assertNone(() -> {
            for (int i = 0; i < 2000; i++) {
                origin.putLong(i, there, remote.key(), Post.DEFER_DOORBELL);
                origin.putInline(memory, 0, there, remote.key(), 40, Post.THREAD_SAFE);
                origin.tryPut(here, region.key(), there, remote.key(), 256, Post.COMPLETION, i);
                origin.get(here, region.key(), there, remote.key(), 256, Post.DEFAULT);
                origin.atomicFetchAdd(there, remote.key(), 1, Post.FENCE);
                origin.atomicCompareSet(there, remote.key(), 1, 2, Post.DEFAULT);
                origin.send(i, memory, 0, 32, Post.DEFAULT);
                origin.quiet();
                origin.poll(1, done);
                target.receive(1, IGNORE);
            }
        });
    }
}
