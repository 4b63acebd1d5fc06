package dev.gda.gin;

import static dev.gda.gin.GinContext.DEFAULT;
import static dev.gda.gin.GinContext.DEFER_DOORBELL;
import static dev.gda.gin.GinContext.NONE;
import static dev.gda.gin.GinContext.WEAK;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.gda.api.GdaTimeoutException;
import dev.gda.testing.Allocations;
import dev.gda.testing.Eventually;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class OperationsTest {
    @ParameterizedTest
    @EnumSource
    void putsAndGetsOfAnySizeReachEveryRankThroughBothKindsOfWindow(Mode mode) {
        int slot = 70_016;
        mode.launch(3, gin -> {
            GinContext context = gin.createContext();
            Window source = gin.allocate(slot);
            source.segment().copyFrom(MemorySegment.ofArray(noise(gin.rank(), slot)));
            Window fetched = gin.allocate(slot);
            for (Window dest :
                    List.of(gin.allocate(3 * slot), gin.register(Arena.ofAuto().allocate(3 * slot)))) {
                for (int bytes : new int[] {0, 1, 8, 47, 49, 4097, 70_001}) {
                    dest.segment().fill((byte) 0);
                    context.barrier();
                    for (int peer = 0; peer < 3; peer++) {
                        context.put(peer, dest, (long) gin.rank() * slot + 3, source, 5, bytes);
                    }
                    context.barrier();
                    for (int peer = 0; peer < 3; peer++) {
                        byte[] expected = new byte[slot];
                        System.arraycopy(noise(peer, slot), 5, expected, 3, bytes);
                        assertThat(dest.segment()
                                        .asSlice((long) peer * slot, slot)
                                        .toArray(JAVA_BYTE))
                                .isEqualTo(expected);
                        context.get((gin.rank() + 1) % 3, fetched, 0, dest, (long) peer * slot, slot);
                        context.flush();
                        assertThat(fetched.segment().toArray(JAVA_BYTE)).isEqualTo(expected);
                    }
                    context.barrier();
                }
            }
        });
    }

    @ParameterizedTest
    @EnumSource
    void aValueWritesOnlyItsOwnBytes(Mode mode) {
        mode.launch(2, gin -> {
            Window window = gin.allocate(80);
            for (boolean threadSafe : new boolean[] {false, true}) {
                GinContext context = gin.createContext(
                        ContextOptions.DEFAULT.withThreadSafe(threadSafe).withDepth(2));
                for (int bytes = 1; bytes <= 8; bytes++) {
                    context.putValue(1 - gin.rank(), window, 8L * bytes, 0x8877665544332211L, bytes, 3, bytes, WEAK);
                }
                assertThat(context.waitSignal(3, 36)).isEqualTo(36);
                for (int bytes = 1; bytes <= 8; bytes++) {
                    assertThat(window.segment().get(JAVA_LONG, 8L * bytes))
                            .isEqualTo(0x8877665544332211L & (-1L >>> (64 - 8 * bytes)));
                }
                window.segment().fill((byte) 0);
                context.close();
            }
        });
    }

    /** The registered window goes by a slow helper thread, which a signal by a store would overtake. */
    @ParameterizedTest
    @EnumSource
    void aStrongSignalVouchesForEarlierPutsAndSignals(Mode mode) {
        mode.launch(2, gin -> {
            GinContext context = gin.createContext();
            Window slow = gin.register(Arena.ofAuto().allocate(8192, 8));
            Window fast = gin.allocate(4096);
            Window source = gin.allocate(4096);
            for (long round = 1; round <= 200; round++) {
                if (gin.rank() == 0) {
                    source.segment().set(JAVA_LONG, 4088, round);
                    context.put(1, slow, 0, source, 0, 4096, NONE, 0, NONE, DEFER_DOORBELL);
                    context.signal(1, slow, 4096, 1, WEAK | DEFER_DOORBELL);
                    context.put(1, fast, 0, source, 0, 4096);
                    context.signal(1, 0);
                    context.waitSignal(1, round);
                } else {
                    context.waitSignal(0, round);
                    assertThat(List.of(
                                    slow.segment().get(JAVA_LONG, 4088),
                                    fast.segment().get(JAVA_LONG, 4088),
                                    context.readSignal(slow, 4096)))
                            .containsOnly(round);
                    context.signal(0, 1);
                }
            }
        });
    }

    @ParameterizedTest
    @EnumSource
    void aCounterFreesItsSourceAndAWeakSignalCoversItsPayload(Mode mode) {
        int puts = 300;
        mode.launch(2, gin -> {
            GinContext context = gin.createContext(ContextOptions.DEFAULT.withDepth(4));
            Window source = gin.allocate(256);
            Window dest = gin.allocate(256L * puts);
            Window signals = gin.allocate(8L * puts);
            int peer = 1 - gin.rank();
            for (int put = 0; put < puts; put++) {
                source.segment().fill((byte) put);
                context.put(peer, dest, 256L * put, source, 0, 256, signals, 8L * put, 7, 2, WEAK | DEFER_DOORBELL);
                assertThat(context.waitCounter(2, put + 1, 8)).isEqualTo((put + 1) % 256);
            }
            for (int put = 0; put < puts; put++) {
                assertThat(context.waitSignal(signals, 8L * put, 7, 64)).isEqualTo(7);
                assertThat(dest.segment().asSlice(256L * put, 256).toArray(JAVA_BYTE))
                        .containsOnly((byte) put);
            }
            context.barrier();
            context.resetSignal(signals, 0);
            context.resetCounter(2);
            for (int put = 0; put < 50; put++) { // more than the queue holds, with nobody looking at the counter
                context.put(peer, dest, 256L * put, source, 0, 256, NONE, 0, 2, DEFAULT);
            }
            context.waitFlush(peer, context.flushAsync(peer));
            assertThat(List.of(context.readCounter(2), context.readCounter(1), context.readSignal(signals, 0)))
                    .containsExactly(50L, 0L, 0L);
        });
    }

    @Test
    void comparisonsSurviveAWrap() {
        assertThat(GinContext.hasReached(3, 250, 8)).isTrue();
        assertThat(GinContext.hasReached(250, 3, 8)).isFalse();
        assertThat(GinContext.hasReached(127, 0, 8)).isTrue();
        assertThat(GinContext.hasReached(128, 0, 8)).isFalse();
        assertThat(GinContext.hasReached(Long.MIN_VALUE, Long.MAX_VALUE, 64)).isTrue();
        assertThat(GinContext.hasReached(-1, 0, 64)).isFalse();
    }

    @ParameterizedTest
    @EnumSource
    void waitsSurviveAWrapAndContextsHaveTheirOwnSignals(Mode mode) {
        mode.launch(1, gin -> {
            GinContext context = gin.createContext();
            GinContext other = gin.createContext();
            context.signal(0, 5, -2, DEFAULT);
            context.quiet();
            assertThat(context.waitSignal(5, -2)).isEqualTo(-2);
            assertThatThrownBy(() -> context.waitSignal(5, 3, 8, Duration.ofMillis(20)))
                    .isInstanceOf(GdaTimeoutException.class)
                    .hasMessageContaining("signal 5 on rank 0 to reach 3 (it is 254)");
            context.signal(0, 5, 5, DEFER_DOORBELL);
            assertThat(context.waitSignal(5, 3)).isEqualTo(3);
            assertThat(context.waitSignal(5, 250, 8)).isEqualTo(3);
            assertThat(other.readSignal(5)).isZero();
            context.resetSignal(5);
            assertThat(context.readSignal(5)).isZero();
        });
    }

    @Test
    void aDeferredOperationStartsWithTheDoorbell() {
        Mode.PROXIED.launch(1, gin -> {
            GinContext context = gin.createContext();
            GinContext watcher = gin.createContext();
            Window window = gin.allocate(8);
            context.signal(0, window, 0, 1, DEFER_DOORBELL);
            watcher.signal(0, 0);
            watcher.waitSignal(0, 1);
            assertThat(watcher.readSignal(window, 0)).isZero();
            context.ringDoorbells();
            assertThat(watcher.waitSignal(window, 0, 1, 64)).isEqualTo(1);
        });
    }

    @Test
    void waitingForOnePeersFlushStartsWhatIsDeferredToAnother() {
        Mode.PROXIED.launch(2, gin -> {
            GinContext context = gin.createContext();
            GinContext watcher = gin.createContext();
            Window window = gin.allocate(8);
            context.signal(1 - gin.rank(), window, 0, 1, DEFER_DOORBELL);
            context.waitFlush(gin.rank(), context.flushAsync(gin.rank()));
            assertThat(watcher.waitSignal(window, 0, 1, 64)).isEqualTo(1);
        });
    }

    @Test
    void aFlushThatIsCutShortSaysWhatWasOutstanding() {
        Mode.PROXIED.launchUnchecked(1, gin -> {
            GinContext context = gin.createContext();
            int bytes = 16 << 20;
            Window window = gin.allocate(2 * bytes);
            // Again if the copy happens to be over before the wait sees the interrupt.
            Eventually.await("an interrupted flush", () -> {
                context.flush();
                context.put(0, window, bytes, window, 0, bytes);
                long ticket = context.flushAsync(0);
                Thread.currentThread().interrupt();
                Throwable failure = catchThrowable(() -> context.waitFlush(0, ticket));
                return Thread.interrupted()
                        && String.valueOf(failure).matches(".*flush to rank 0; outstanding requests: [12]");
            });
        });
    }

    @ParameterizedTest
    @EnumSource
    void threadsShareAContextWithABarrierEach(Mode mode) {
        mode.launch(3, gin -> {
            GinContext context = gin.createContext(
                    ContextOptions.DEFAULT.withThreadSafe(true).withDepth(8));
            Window source = gin.allocate(64);
            Window dest = gin.allocate(9 * 64);
            inThreads(3, thread -> {
                for (int round = 1; round <= 30; round++) {
                    for (int peer = 0; peer < 3; peer++) {
                        context.put(
                                peer, dest, 64L * (3 * gin.rank() + thread), source, 0, 64, thread, 1, thread, DEFAULT);
                    }
                    context.barrier(gin.world(), thread, BarrierLevel.PUT_AND_GET);
                    assertThat(context.readSignal(thread)).isBetween(3L * round, 3L * round + 2);
                    assertThat(context.readCounter(thread)).isEqualTo(3L * round);
                }
            });
        });
    }

    @ParameterizedTest
    @EnumSource
    void overlappingTeamsTakeTurnsOnOneBarrier(Mode mode) {
        AtomicInteger everyone = new AtomicInteger();
        AtomicInteger odd = new AtomicInteger();
        mode.launch(5, gin -> {
            GinContext context = gin.createContext();
            GinContext second = gin.createContext();
            for (int round = 1; round <= 20; round++) {
                if (gin.rank() % 2 == 1) {
                    odd.incrementAndGet();
                    context.barrier(gin.team(3, 1), 0, BarrierLevel.NONE);
                    assertThat(odd).hasValue(2 * round);
                }
                second.signal((gin.rank() + 2) % 5, 0, 1, DEFER_DOORBELL);
                everyone.incrementAndGet();
                gin.barrier(List.of(context, second));
                assertThat(everyone).hasValueGreaterThanOrEqualTo(5 * round);
                assertThat(second.readSignal(0)).isGreaterThanOrEqualTo(round);
            }
        });
    }

    @ParameterizedTest
    @EnumSource
    void allocatesNothing(Mode mode) {
        mode.launchUnchecked(1, gin -> {
            GinContext context = gin.createContext();
            Window window = gin.allocate(4096);
            Allocations.assertNone(() -> {
                for (int i = 1; i <= 200; i++) {
                    context.put(0, window, 0, window, 1024, 512, 0, 1, 0, DEFER_DOORBELL);
                    context.putValue(0, window, 2048, i, 3);
                    context.get(0, window, 3000, window, 1024, 100);
                    context.waitSignal(0, i);
                    context.waitCounter(0, i);
                    context.barrier();
                }
                context.resetSignal(0);
                context.resetCounter(0);
            });
        });
    }

    private static void inThreads(int count, IntConsumer body) {
        IntStream.range(0, count)
                .mapToObj(thread ->
                        CompletableFuture.runAsync(() -> body.accept(thread), task -> new Thread(task).start()))
                .toList()
                .forEach(CompletableFuture::join);
    }

    private static byte[] noise(int seed, int bytes) {
        byte[] noise = new byte[bytes];
        new Random(seed).nextBytes(noise);
        return noise;
    }
}
