package dev.gda.tck.cases;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.gda.api.Access;
import dev.gda.api.CompletionHandler;
import dev.gda.api.MessageHandler;
import dev.gda.api.Post;
import dev.gda.api.RemoteRegion;
import dev.gda.api.SharedMemory;
import dev.gda.testing.Allocations;
import dev.gda.testing.Eventually;
import java.lang.foreign.MemorySegment;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Puts and gets move exactly their bytes. */
public abstract class TransferCases extends Cases {
    protected TransferCases(Subject subject) {
        super(subject);
    }

    @Sample
    @ParameterizedTest
    @EnumSource
    void putsAndGetsMoveTheirBytesAndNoOthers(Owner owner) {
        expose(owner, SIZE);
        int inline = origin.capabilities().inlineLimit();
        MemorySegment expected = copyOf(exposed.segment());
        for (int bytes : new int[] {0, 1, 3, 7, 8, 9, 64, inline, inline + 1, 1023, 4096, 4097, SIZE - 16}) {
            int from = bytes % 5;
            int to = bytes % 11;
            randomize(local.segment(), bytes);
            MemorySegment.copy(local.segment(), from, expected, to, bytes);
            put(from, to, bytes, Post.DEFAULT);
            queue.quiet();
            assertSame(exposed.segment(), expected);

            MemorySegment expectedHere = copyOf(local.segment());
            MemorySegment.copy(expected, from, expectedHere, to, bytes);
            get(to, from, bytes, Post.DEFAULT);
            queue.quiet();
            assertSame(local.segment(), expectedHere);
        }
    }

    @Sample
    @ParameterizedTest
    @EnumSource
    void largeTransfersArriveWhole(Owner owner) {
        long bytes = SIZE + 3L + scaled(8 << 20);
        local = origin.allocate(bytes);
        expose(owner, bytes);
        assertRoundTrip(bytes);
    }

    @Test
    void aTransferOverTheLargestMessageIsSplit() {
        long bytes = origin.capabilities().largestMessage() + 4099;
        assumeTrue(bytes < scaled(128 << 20), "the largest message is too large to try");
        connect(NAMED.withDepth(1));
        local = origin.allocate(bytes);
        expose(Owner.LIBRARY, bytes);
        assertRoundTrip(bytes);
    }

    @ParameterizedTest
    @EnumSource
    void offsetsWorkPastFourGibibytes(Owner owner) {
        assumeTrue(subject.registersLazily(), "registering would touch gigabytes");
        long far = (1L << 32) + 4096;
        try (SharedMemory file = SharedMemory.reserve(far + SIZE)) {
            expose(
                    owner == Owner.LIBRARY
                            ? target.register(file, 0, far + SIZE, Access.ALL)
                            : target.register(file.segment(), Access.ALL));
            randomize(local.segment().asSlice(0, 5000), 1);
            put(0, far, 5000, Post.DEFAULT);
            get(5000, far, 5000, Post.DEFAULT);
            queue.quiet();
            assertSame(file.segment().asSlice(far, 5000), local.segment().asSlice(0, 5000));
            assertSame(local.segment().asSlice(5000, 5000), local.segment().asSlice(0, 5000));
            assertZero(file.segment().asSlice(0, SIZE));
            exposed.close();
        }
    }

    @Sample
    @ParameterizedTest
    @EnumSource
    void inlineDataOfEachSizeIsCopiedDuringTheCall(Owner owner) {
        int limit = origin.capabilities().inlineLimit();
        expose(owner, (limit + 1L) * (limit + 1));
        MemorySegment expected = copyOf(exposed.segment());
        MemorySegment array = MemorySegment.ofArray(new byte[limit + 1]);
        for (int bytes = 0; bytes <= limit; bytes++) {
            long at = (long) bytes * (limit + 1);
            MemorySegment.copy(randomize(array, bytes), 1, expected, at, bytes);
            queue.putInline(array, 1, remote.address() + at, remote.key(), bytes, Post.DEFER_DOORBELL);
            array.fill((byte) -1);
        }
        queue.quiet();
        assertSame(exposed.segment(), expected);
    }

    @Test
    void aSegmentPutNeedsItsKeyOnlyAboveTheInlineLimit() {
        int limit = origin.capabilities().inlineLimit();
        MemorySegment source = randomize(local.segment(), 2);
        queue.put(copyOf(source), 0, ~local.key(), remote.address(), remote.key(), limit, Post.DEFAULT);
        queue.put(source, limit, local.key(), remote.address() + limit, remote.key(), SIZE - limit, Post.DEFAULT);
        queue.quiet();
        assertSame(exposed.segment(), source);
    }

    @Test
    void putLongWritesTheHostsByteOrderAtAnyAddress() {
        putLong(3, 0x0102030405060708L, Post.DEFAULT);
        queue.quiet();
        assertThat(exposed.segment().get(JAVA_LONG_UNALIGNED, 3)).isEqualTo(0x0102030405060708L);
        assertZero(exposed.segment().asSlice(11));
    }

    @Test
    void aTransferOfNothingLooksAtNoKey() {
        queue.put(0, 0, 0, 0, 0, Post.DEFAULT);
        queue.get(0, 0, 0, 0, 0, Post.DEFAULT);
        assertQueueWorks();
    }

    @ParameterizedTest
    @ValueSource(
            ints = {
                Post.DEFER_DOORBELL,
                Post.THREAD_SAFE,
                Post.COMPLETION,
                Post.COMPLETION_IF_LAST,
                Post.FENCE,
                Post.DEFER_DOORBELL | Post.COMPLETION_IF_LAST | Post.THREAD_SAFE,
                Post.DEFER_DOORBELL | Post.COMPLETION | Post.FENCE
            })
    void optionsChangeNoResult(int options) {
        connect(NAMED.withDepth(8));
        int words = 40;
        for (int i = 0; i < words; i++) {
            putLong(8L * i, i + 1, options);
            get(8L * i, 8L * i, 8, options);
        }
        queue.quiet(options & Post.THREAD_SAFE);
        assertThat(local.segment().asSlice(0, 8L * words).toArray(JAVA_LONG))
                .containsExactly(LongStream.rangeClosed(1, words).toArray());
        assertThat(queue.poll(1, (_, _) -> {}))
                .as("completions of untagged posts")
                .isZero();
    }

    @Sample
    @ParameterizedTest
    @ValueSource(ints = {1, 7, 256})
    void theQueueWrapsWithoutLosingAPost(int depth) {
        connect(NAMED.withDepth(depth));
        // The deepest queue goes past 65,536, where NICs' counters wrap.
        int posts = scaled(depth * 300);
        int words = SIZE / 8;
        MemorySegment expected = MemorySegment.ofArray(new long[words]);
        for (int i = 0; i < posts; i++) {
            putLong(8L * (i % words), i + 1, i % 16 == 0 ? Post.DEFAULT : Post.DEFER_DOORBELL);
            expected.setAtIndex(JAVA_LONG, i % words, i + 1);
        }
        queue.quiet();
        assertSame(exposed.segment(), expected);
        assertThat(queue.counters().requests()).isGreaterThanOrEqualTo(posts);
        assertThat(queue.counters().failed()).isFalse();
    }

    @Test
    void bothSidesPostAtOnce() {
        RemoteRegion back = target.importRegion(local.descriptor());
        int half = SIZE / 2;
        MemorySegment there = copyOf(randomize(local.segment().asSlice(0, half), 3));
        MemorySegment here = copyOf(randomize(exposed.segment().asSlice(half), 4));
        put(0, 0, half, Post.DEFAULT);
        targetQueue.put(exposed.address() + half, exposed.key(), back.address() + half, back.key(), half, Post.DEFAULT);
        queue.quiet();
        targetQueue.quiet();
        assertSame(exposed.segment().asSlice(0, half), there);
        assertSame(local.segment().asSlice(half), here);
    }

    @Test
    void twoQueuePairsOfOneDeviceConnect() {
        target = origin;
        connect(NAMED);
        expose(Owner.LIBRARY, SIZE);
        assertRoundTrip(SIZE);
    }

    @Test
    void aQueuePairConnectsToItself() {
        queue = origin.createQueuePair(NAMED);
        queue.connect(queue.endpoint());
        expose(origin.allocate(SIZE));
        assertRoundTrip(SIZE);
        queue.send(9, Post.DEFAULT);
        Eventually.await(
                "the message",
                () -> queue.receive(1, (number, _, _, _) -> assertThat(number).isEqualTo(9)) == 1);
    }

    @Sample
    @Test
    void threadsShareAQueuePair() {
        connect(NAMED.withDepth(16));
        int rounds = scaled(1000);
        inParallel(4, thread -> {
            for (int i = 1; i <= rounds; i++) {
                putLong(8L * thread, i, Post.THREAD_SAFE | (i % 2 == 0 ? Post.DEFER_DOORBELL : 0));
                if (i % 20 == 0 || i == rounds) {
                    get(8L * thread, 8L * thread, 8, Post.THREAD_SAFE);
                    queue.quiet(Post.THREAD_SAFE);
                    assertThat(local.segment().getAtIndex(JAVA_LONG, thread)).isEqualTo(i);
                }
            }
        });
    }

    @ParameterizedTest
    @EnumSource
    void theDataPathAllocatesNothing(Owner owner) {
        expose(owner, SIZE);
        MemorySegment source = local.segment();
        boolean atomics = origin.capabilities().nativeAtomics();
        long[] handled = new long[1];
        CompletionHandler completions = (_, _) -> handled[0]++;
        MessageHandler messages = (_, _, _, _) -> handled[0]++;
        Allocations.assertNone(() -> {
            for (int i = 0; i < 50; i++) {
                handled[0] = 0;
                put(0, 0, 1024, Post.DEFER_DOORBELL);
                putLong(8, i, Post.THREAD_SAFE);
                queue.putInline(source, 0, remote.address(), remote.key(), 7, Post.DEFAULT);
                get(2048, 0, 1024, Post.DEFAULT);
                queue.send(i, source, 0, 16, Post.DEFAULT);
                if (atomics) {
                    queue.atomicAdd(remote.address(), remote.key(), 1, Post.DEFAULT);
                    queue.atomicCompareSwap(remote.address(), remote.key(), 1, 2, Post.DEFAULT);
                }
                int expected = tryPut(0, Post.COMPLETION, i) ? 2 : 1;
                queue.quiet();
                while (handled[0] < expected) {
                    queue.poll(1, completions);
                    targetQueue.receive(1, messages);
                }
            }
        });
    }
}
