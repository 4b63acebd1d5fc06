package dev.gda.tck.cases;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.CompletionHandler;
import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.Status;
import dev.gda.testing.Eventually;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The forms that do not wait: tags, marks and slots. */
public abstract class CompletionCases extends Cases {
    protected CompletionCases(Subject subject) {
        super(subject);
    }

    @Sample
    @ParameterizedTest
    @EnumSource
    void eachTagThatAskedComesBackOnceAndInOrder(Owner owner) {
        connect(NAMED.withDepth(16));
        expose(owner, SIZE);
        Random random = new Random(5);
        List<Long> asked = new ArrayList<>();
        List<Long> seen = new ArrayList<>();
        CompletionHandler handler = (tag, failure) -> {
            assertThat(failure).isNull();
            seen.add(tag);
        };
        for (int i = 0; i < scaled(2000); i++) {
            long tag = random.nextLong();
            int kind = random.nextInt(3);
            int options = random.nextInt(2) * Post.COMPLETION | random.nextInt(2) * Post.DEFER_DOORBELL;
            Eventually.await("room", () -> tryAny(kind, options, tag) || queue.poll(3, handler) < 0);
            if ((options & Post.COMPLETION) != 0) {
                asked.add(tag);
            }
        }
        queue.ringDoorbell();
        Eventually.await("all tags", () -> queue.poll(3, handler) == 0 && seen.size() >= asked.size());
        queue.quiet();
        assertThat(queue.poll(1, handler)).isZero();
        assertThat(seen).isEqualTo(asked);
    }

    @Test
    void aPolledGetHasItsData() {
        randomize(exposed.segment(), 6);
        assertThat(queue.tryGet(local.address(), local.key(), remote.address(), remote.key(), SIZE, Post.COMPLETION, 8))
                .isTrue();
        assertThat(pollFor(1)).containsExactly(new Completion(8, null));
        assertSame(local.segment(), exposed.segment());
    }

    @Sample
    @Test
    void aFullQueueAnswersFalseAndPostsNothing() {
        connect(NAMED.withDepth(4));
        local.segment().set(JAVA_LONG, 0, 9);
        int accepted = 0;
        while (tryPut(8L * accepted, Post.COMPLETION, accepted)) {
            assertThat(++accepted).as("posts that nobody has polled").isLessThan(SIZE / 8);
        }
        assertThat(accepted).isGreaterThanOrEqualTo(4);
        assertThat(queue.counters().stalls()).isPositive();
        queue.quiet();
        assertThat(landed(8L * accepted - 8)).isEqualTo(9);
        assertThat(landed(8L * accepted)).isZero();
        assertThat(pollFor(accepted).getLast().tag()).isEqualTo(accepted - 1);
        assertThat(tryPut(0, Post.COMPLETION, 0)).isTrue();
    }

    @Test
    void onlyTheLastOfABatchReportsIfAsked() {
        int deferred = Post.DEFER_DOORBELL | Post.COMPLETION_IF_LAST;
        assertThat(tryPut(0, deferred, 1) && tryPut(0, deferred, 2)).isTrue();
        queue.ringDoorbell();
        assertThat(tryPut(0, deferred, 3) && tryPut(0, Post.COMPLETION_IF_LAST, 4) && tryPut(0, deferred, 5))
                .isTrue();
        queue.quiet();
        assertThat(pollFor(3)).extracting(Completion::tag).containsExactly(2L, 4L, 5L);
        assertThat(queue.poll(1, (_, _) -> {})).isZero();
    }

    @Test
    void aHandlerMayPostAgain() {
        connect(NAMED.withDepth(1));
        long last = scaled(100);
        long[] seen = new long[1];
        assertThat(tryPut(0, Post.COMPLETION | Post.THREAD_SAFE, 1)).isTrue();
        Eventually.await("the chain", () -> {
            queue.poll(1, Post.THREAD_SAFE, (tag, _) -> {
                assertThat(tag).isEqualTo(++seen[0]);
                Eventually.await("room", () -> tryPut(0, Post.COMPLETION | Post.THREAD_SAFE, tag + 1));
            });
            return seen[0] == last;
        });
    }

    @Test
    void aMarkCompletesWithoutAWait() {
        long before = queue.mark(Post.DEFAULT);
        assertThat(queue.hasCompleted(before, Post.DEFAULT)).isTrue();
        putLong(0, 3, Post.DEFER_DOORBELL);
        long mark = queue.mark(Post.DEFAULT);
        assertThat(mark).isGreaterThan(before);
        Eventually.await("the mark", () -> queue.hasCompleted(mark, Post.DEFAULT));
        assertThat(landed(0)).isEqualTo(3);
    }

    @Test
    void countedSlotsNeedNoCheck() {
        connect(NAMED.withDepth(8));
        int posts = scaled(500);
        int[] posted = new int[1];
        Eventually.await("all posts", () -> {
            for (int free = queue.freeSlots(Post.DEFAULT); free > 0 && posted[0] < posts; free--) {
                putLong(0, ++posted[0], Post.SKIP_SLOT_CHECK | Post.DEFER_DOORBELL);
            }
            return posted[0] == posts;
        });
        queue.quiet();
        assertThat(landed(0)).isEqualTo(posts);
    }

    @Test
    void aWrongSlotCountThrowsAndOverwritesNothing() {
        connect(NAMED.withDepth(4));
        local.segment().set(JAVA_LONG, 0, 9);
        int[] posted = new int[1];
        assertThatIllegalStateException().isThrownBy(() -> {
            while (posted[0] < SIZE / 8 && tryPut(8L * posted[0], Post.SKIP_SLOT_CHECK | Post.COMPLETION, 0)) {
                posted[0]++;
            }
        });
        queue.quiet();
        assertThat(exposed.segment().asSlice(0, 8L * posted[0]).toArray(JAVA_LONG))
                .containsOnly(9);
        assertThat(landed(8L * posted[0])).isZero();
    }

    @Sample
    @ParameterizedTest
    @EnumSource
    void aFailureEndsEveryTagOnceAndThenPollThrows(Owner owner) {
        expose(owner, SIZE);
        int options = Post.COMPLETION | Post.DEFER_DOORBELL;
        local.segment().set(JAVA_LONG, 0, 9);
        assertThat(tryPut(0, options, 0) && tryPut(SIZE, options, 1)).isTrue();
        int accepted = 2;
        try {
            accepted += tryPut(8, options, 2) ? 1 : 0;
            queue.ringDoorbell();
        } catch (PostFailedException noticedAlready) {
            assertThat(noticedAlready.status()).isEqualTo(Status.REMOTE_ACCESS);
        }
        List<Completion> ends = pollFor(accepted);
        assertThat(ends)
                .extracting(Completion::tag)
                .isEqualTo(List.of(0L, 1L, 2L).subList(0, accepted));
        assertThat(ends.getFirst().failure()).isNull();
        assertThat(((PostFailedException) ends.get(1).failure()).status()).isEqualTo(Status.REMOTE_ACCESS);
        assertThat(ends.getLast().failure()).isNotNull();
        assertThat(List.of(landed(0), landed(8))).containsExactly(9L, 0L);
        assertThatThrownBy(() -> queue.poll(1, (_, _) -> {})).isInstanceOf(PostFailedException.class);
    }

    @Sample
    @ParameterizedTest
    @EnumSource
    void aCloseEndsEveryTagOnceAndThenPollThrows(Owner owner) {
        expose(owner, SIZE);
        for (int tag = 0; tag < 5; tag++) {
            assertThat(tryPut(0, Post.COMPLETION | (tag < 3 ? 0 : Post.DEFER_DOORBELL), tag))
                    .isTrue();
        }
        queue.close();
        assertThat(pollFor(5)).extracting(Completion::tag).containsExactly(0L, 1L, 2L, 3L, 4L);
        assertThatIllegalStateException().isThrownBy(() -> queue.poll(1, (_, _) -> {}));
    }

    @Test
    void pollingBesideACloseLosesNoTag() {
        expose(Owner.CALLER, SIZE);
        for (int round = 0; round < Math.min(20, scaled(20)); round++) {
            connect(NAMED);
            long[] posted = {0};
            long[] ended = {0};
            CompletableFuture<Void> closer = inThread(queue::close);
            assertThatIllegalStateException().isThrownBy(() -> {
                while (true) {
                    try {
                        posted[0] += tryPut(0, Post.COMPLETION, 0) ? 1 : 0;
                    } catch (IllegalStateException closed) {
                        // Only poll says when it is over.
                    }
                    queue.poll(2, (_, _) -> ended[0]++);
                }
            });
            finish(closer);
            assertThat(ended[0]).isEqualTo(posted[0]);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aBufferIsLeftAloneOnceItsPostHasEnded(Owner owner) {
        expose(owner, SIZE);
        exposed.segment().fill((byte) 1);
        for (int tag = 0; tag < 32; tag++) {
            assertThat(queue.tryGet(
                            local.address(), local.key(), remote.address(), remote.key(), SIZE, Post.COMPLETION, tag))
                    .isTrue();
        }
        queue.abort(new GdaException("enough"));
        pollFor(32);
        local.segment().fill((byte) 0);
        connect(NAMED);
        assertQueueWorks();
        assertZero(local.segment());
    }

    private boolean tryAny(int kind, int options, long tag) {
        return switch (kind) {
            case 0 -> tryPut(0, options, tag);
            case 1 -> queue.tryPutInline(local.segment(), 0, remote.address(), remote.key(), 5, options, tag);
            default ->
                queue.tryGet(local.address() + 64, local.key(), remote.address(), remote.key(), 99, options, tag);
        };
    }
}
