package dev.gda.tck.cases;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Post;
import dev.gda.api.RemoteRegion;
import dev.gda.testing.Eventually;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** When operations start, and in which order they take effect. */
public abstract class OrderCases extends Cases {
    protected OrderCases(Subject subject) {
        super(subject);
    }

    @Sample
    @ParameterizedTest
    @EnumSource
    void aPostLandsWithNoFurtherCallOnEitherSide(Owner owner) {
        expose(owner, SIZE);
        putLong(0, 1, Post.DEFAULT);
        Eventually.await("the put", () -> landed(0) == 1);
        putLong(0, 2, Post.DEFER_DOORBELL);
        queue.ringDoorbell();
        Eventually.await("the put behind the doorbell", () -> landed(0) == 2);
    }

    @Test
    void aDeferredBatchRingsOnce() {
        long before = queue.counters().doorbells();
        for (int i = 1; i <= 10; i++) {
            putLong(0, i, Post.DEFER_DOORBELL);
        }
        queue.ringDoorbell();
        Eventually.await("the batch", () -> landed(0) == 10);
        assertThat(queue.counters().doorbells() - before).isLessThanOrEqualTo(1);
    }

    @ParameterizedTest
    @EnumSource
    void laterOperationsSeeEarlierPuts(Owner owner) {
        expose(owner, SIZE);
        int half = SIZE / 2;
        for (int i = 1; i <= scaled(100); i++) {
            local.segment().asSlice(0, half).fill((byte) i);
            put(0, 0, half, Post.DEFER_DOORBELL);
            putLong(half - 8, i, Post.DEFER_DOORBELL);
            get(half, 0, half, Post.DEFAULT);
            queue.quiet();
            assertSame(local.segment().asSlice(half, half - 8), local.segment().asSlice(0, half - 8));
            assertThat(local.segment().get(JAVA_LONG, SIZE - 8)).isEqualTo(i);
        }
    }

    /** The two kinds of memory may be reached in different ways, and must keep their order all the same. */
    @Sample
    @ParameterizedTest
    @EnumSource
    void aFlagNeverOvertakesItsData(Owner dataOwner) {
        expose(dataOwner, SIZE);
        MemorySegment data = exposed.segment();
        RemoteRegion remoteData = remote;
        expose(Owner.LIBRARY, 8);
        int rounds = scaled(200);
        CompletableFuture<Void> watcher = inThread(() -> Eventually.await("the last flag", () -> {
            long flag = landed(0);
            assertThat(data.get(JAVA_LONG, SIZE - 8)).isGreaterThanOrEqualTo(flag);
            return flag == rounds;
        }));
        for (int i = 1; i <= rounds; i++) {
            local.segment().set(JAVA_LONG, SIZE - 8, i);
            queue.put(local.address(), local.key(), remoteData.address(), remoteData.key(), SIZE - 8, Post.DEFAULT);
            queue.putLong(i, remoteData.address() + SIZE - 8, remoteData.key(), Post.DEFAULT);
            putLong(0, i, Post.DEFAULT);
        }
        queue.quiet();
        finish(watcher);
    }

    @ParameterizedTest
    @EnumSource
    void aFencedPutDoesNotOvertakeAGet(Owner owner) {
        expose(owner, SIZE);
        for (int i = 0; i < scaled(100); i++) {
            get(0, 0, SIZE, Post.DEFER_DOORBELL);
            putLong(SIZE - 8, i + 1, Post.FENCE);
            queue.quiet();
            assertThat(local.segment().get(JAVA_LONG, SIZE - 8)).isEqualTo(i);
        }
    }

    @ParameterizedTest
    @EnumSource
    void anAlignedWordLandsWhole(Owner owner) {
        expose(owner, SIZE);
        local.segment().set(JAVA_LONG, 0, -1);
        CompletableFuture<Void> writer = inThread(() -> {
            for (int i = 0; i < scaled(2000); i++) {
                put(0, 0, 8, Post.DEFAULT);
                putLong(0, 0, Post.DEFAULT);
            }
            queue.quiet();
        });
        Eventually.await("the writer", () -> {
            for (int i = 0; i < 1000; i++) {
                long seen = landed(0);
                if (seen != 0 && seen != -1) {
                    throw new AssertionError("A torn word: " + Long.toHexString(seen));
                }
            }
            return writer.isDone();
        });
        finish(writer);
    }
}
