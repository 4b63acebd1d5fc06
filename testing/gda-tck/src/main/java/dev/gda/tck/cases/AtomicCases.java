package dev.gda.tck.cases;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.gda.api.Capabilities;
import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.testing.Eventually;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Atomic add and compare-swap, with and without fetch. */
public abstract class AtomicCases extends Cases {
    protected AtomicCases(Subject subject) {
        super(subject);
    }

    @Sample
    @ParameterizedTest
    @EnumSource
    void addsWrapAndFetchTheOldValue(Owner owner) {
        assumeAtomics();
        expose(owner, SIZE);
        putLong(8, Long.MAX_VALUE, Post.DEFAULT);
        queue.atomicAdd(remote.address() + 8, remote.key(), 0x0102, Post.DEFER_DOORBELL);
        assertThat(fetchAdd(queue, 8, -2, Post.DEFER_DOORBELL | Post.FENCE)).isEqualTo(Long.MIN_VALUE + 0x0101);
        assertThat(landed(8)).isEqualTo(Long.MIN_VALUE + 0xff);
        assertThat(landed(0) | landed(16)).isZero();
    }

    @Sample
    @ParameterizedTest
    @EnumSource
    void compareSwapChangesOnlyTheExpectedValue(Owner owner) {
        assumeAtomics();
        expose(owner, SIZE);
        long word = remote.address();
        long value = 0x0102030405060708L;
        queue.atomicCompareSet(word, remote.key(), 1, 5, Post.DEFAULT);
        queue.atomicCompareSet(word, remote.key(), 0, value, Post.FENCE);
        assertThat(queue.atomicCompareSwap(word, remote.key(), Long.reverseBytes(value), 6, Post.FENCE))
                .isEqualTo(value);
        assertThat(queue.atomicCompareSwap(word, remote.key(), value, -7, Post.DEFAULT))
                .isEqualTo(value);
        assertThat(landed(0)).isEqualTo(-7);
    }

    @ParameterizedTest
    @EnumSource
    void theTryFormsLeaveTheOldValueInLocalMemory(Owner owner) {
        assumeAtomics();
        expose(owner, SIZE);
        long word = remote.address();
        int key = remote.key();
        int options = Post.COMPLETION | Post.FENCE;
        assertThat(List.of(
                        queue.tryAtomicAdd(word, key, 5, options, 1),
                        queue.tryAtomicFetchAdd(local.address(), local.key(), word, key, 2, options, 2),
                        queue.tryAtomicCompareSet(word, key, 7, 20, options, 3),
                        queue.tryAtomicCompareSwap(local.address() + 8, local.key(), word, key, 20, 30, options, 4)))
                .containsOnly(true);
        assertThat(pollFor(4)).extracting(Completion::tag).containsExactly(1L, 2L, 3L, 4L);
        assertThat(local.segment().asSlice(0, 24).toArray(JAVA_LONG)).containsExactly(5, 20, 0);
        assertThat(landed(0)).isEqualTo(30);
    }

    @ParameterizedTest
    @EnumSource
    void competingQueuePairsAndThreadsEachFetchAValueOfTheirOwn(Owner owner) {
        assumeAtomics();
        expose(owner, SIZE);
        QueuePair first = queue;
        connect(NAMED);
        List<QueuePair> queues = List.of(first, queue);
        int each = scaled(300);
        Set<Long> tickets = ConcurrentHashMap.newKeySet();
        inParallel(4, thread -> {
            for (int i = 0; i < each; i++) {
                tickets.add(fetchAdd(queues.get(thread % 2), 0, 1, Post.THREAD_SAFE));
            }
        });
        assertThat(tickets).hasSize(4 * each);
        assertThat(landed(0)).isEqualTo(4L * each);
    }

    @ParameterizedTest
    @EnumSource
    void atomicsOfTheCpuDomainExcludeTheTargetsCpu(Owner owner) {
        assumeTrue(origin.capabilities().atomics() == Capabilities.Atomics.CPU, "atomic only within the device");
        expose(owner, SIZE);
        int adds = scaled(3000);
        CompletableFuture<Void> poster = inThread(() -> {
            for (int i = 0; i < adds; i++) {
                queue.atomicAdd(remote.address(), remote.key(), 1, Post.DEFAULT);
            }
            queue.quiet();
        });
        long[] own = new long[1];
        Eventually.await("the poster", () -> {
            for (int i = 0; i < 1000; i++, own[0]++) {
                JAVA_LONG.varHandle().getAndAdd(exposed.segment(), 0L, 1L);
            }
            return poster.isDone();
        });
        finish(poster);
        assertThat(landed(0)).isEqualTo(adds + own[0]);
    }

    @Test
    void aMisalignedAtomicIsRefusedAndHarmsNothing() {
        assumeAtomics();
        assertThatIllegalArgumentException()
                .isThrownBy(() -> fetchAdd(queue, 4, 1, Post.DEFAULT))
                .withMessageContaining("multiple of 8");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> queue.tryAtomicFetchAdd(
                        local.address() + 1, local.key(), remote.address(), remote.key(), 1, Post.DEFAULT, 0))
                .withMessageContaining("multiple of 8");
        assertQueueWorks();
        assertZero(exposed.segment().asSlice(0, 64));
    }

    @Test
    void anAtomicWorksOrThrowsAsTheCapabilitiesSay() {
        putLong(0, 41, Post.DEFAULT);
        if (queue.capabilities().nativeAtomics()) {
            assertThat(fetchAdd(queue, 0, 1, Post.DEFAULT)).isEqualTo(41);
        } else {
            assertThatThrownBy(() -> fetchAdd(queue, 0, 1, Post.DEFAULT)).isInstanceOf(GdaException.class);
        }
        assertQueueWorks();
    }

    private long fetchAdd(QueuePair on, long offset, long value, int options) {
        return on.atomicFetchAdd(remote.address() + offset, remote.key(), value, options);
    }
}
