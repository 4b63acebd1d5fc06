package dev.gda.gin;

import static dev.gda.gin.GinContext.DEFAULT;
import static dev.gda.gin.GinContext.NONE;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.PeerFailedException;
import dev.gda.job.Job;
import dev.gda.testing.Eventually;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class LifecycleTest {
    @Test
    void worksAloneWithShmemAbsentFromThePath() {
        assertThatThrownBy(() -> Class.forName("dev.gda.shmem.Shmem")).isInstanceOf(ClassNotFoundException.class);
        try (Gin gin = Gin.init(Mode.MAPPED.settings().environment(Map.of()).build())) {
            passRound(gin);
            assertThat(List.of(gin.size(), gin.hostTeam().size(), gin.railTeam().size()))
                    .containsOnly(1);
        }
    }

    @ParameterizedTest
    @EnumSource
    void opensOnSubsetsSideBySideAndAgainAfterClose(Mode mode) {
        Job.launch(4, mode.settings().build(), job -> {
            try (Gin half = Gin.open(job.rank() % 2 == 0 ? job.group(2, 0) : job.group(3, 1));
                    Gin all = Gin.open(job.world())) {
                assertThat(half.rank()).isEqualTo(job.rank() < 2 ? 1 : 0);
                passRound(half);
                passRound(all);
            }
            try (Gin again = Gin.open(job.world())) {
                passRound(again);
            }
        });
    }

    @Test
    void closingAContextBesideItsPosterRefusesThatThreadAndHarmsNothingElse() {
        Mode.PROXIED.launch(1, gin -> {
            for (int round = 0; round < 50; round++) {
                Window window = gin.allocate(8);
                GinContext context = gin.createContext();
                AtomicInteger posts = new AtomicInteger();
                CompletableFuture<Void> poster = CompletableFuture.runAsync(
                        () -> {
                            while (true) {
                                posts.incrementAndGet();
                                context.signal(0, window, 0, 1, DEFAULT);
                            }
                        },
                        task -> Thread.ofPlatform().daemon().start(task));
                Eventually.await("posts", () -> posts.get() > 1000);
                int posted = posts.get() - 1;
                context.close();
                assertThat(poster.handle((_, e) -> e.getCause()).join())
                        .isInstanceOfAny(IllegalStateException.class, GdaException.class);
                assertThat(window.segment().get(JAVA_LONG, 0)).isBetween((long) posted, (long) posts.get());
            }
            passRound(gin);
        });
    }

    @ParameterizedTest
    @EnumSource
    void survivorsAreToldWhoFailedAndGoOn(Mode mode) {
        AtomicInteger survivors = new AtomicInteger();
        Job.launch(3, mode.settings().build(), job -> {
            try (Gin gin = Gin.open(job.world())) {
                GinContext context = passRound(gin);
                Window registered = gin.register(Arena.ofAuto().allocate(8));
                context.signal(1, 1);
                if (job.rank() == 1) {
                    context.waitSignal(1, 3);
                    job.abort("planted");
                    return;
                }
                assertThatThrownBy(() -> context.waitSignal(2, 1))
                        .isInstanceOfSatisfying(
                                PeerFailedException.class,
                                e -> assertThat(e.rank()).isEqualTo(1));
                assertThatThrownBy(() -> gin.allocate(8)).isInstanceOf(PeerFailedException.class);
                assertThatThrownBy(() -> context.readSignal(2)).isInstanceOf(PeerFailedException.class);
                registered.close();
                assertThatThrownBy(registered::segment).hasMessageContaining("released");
            }
            try (Gin gin = Gin.open(job.group(0, 2))) {
                passRound(gin);
                survivors.incrementAndGet();
            }
        });
        assertThat(survivors).hasValue(2);
    }

    @Test
    void anExceptionInOneRankEndsTheOthersWaits() {
        assertThatThrownBy(() -> Mode.PROXIED.launch(3, gin -> {
                    GinContext context = gin.createContext();
                    if (gin.rank() == 2) {
                        throw new ArithmeticException("planted");
                    }
                    context.barrier();
                }))
                .isInstanceOf(ArithmeticException.class);
    }

    @Test
    void aRankThatClosesEarlyCausesAnErrorAndNoDeadlock() {
        Job.launch(2, Mode.MAPPED.settings().set("deadlock", "100ms").build(), job -> {
            try (Gin gin = Gin.open(job.world())) {
                GinContext context = gin.createContext();
                if (gin.rank() == 0) {
                    assertThatThrownBy(context::barrier)
                            .isInstanceOf(PeerFailedException.class)
                            .hasMessageContaining("Rank 1 failed: it is in Gin.close");
                }
            }
        });
    }

    @Test
    void anExceptionThatClosesAWindowCausesAnErrorAndNoDeadlock() {
        assertThatThrownBy(() -> Gin.launch(
                        2, Mode.MAPPED.settings().set("deadlock", "100ms").build(), gin -> {
                            try (GinContext context = gin.createContext();
                                    Window _ = gin.allocate(8)) {
                                if (gin.rank() == 1) {
                                    throw new ArithmeticException("planted");
                                }
                                context.waitSignal(0, 1);
                            }
                        }))
                .isInstanceOf(ArithmeticException.class)
                .hasNoSuppressedExceptions();
    }

    @Test
    void aCollectiveThatFailsOnOneRankFailsOnAllAndHarmsNothing() {
        Mode.MAPPED.launch(2, gin -> {
            assertThatThrownBy(() -> gin.allocate(gin.rank() == 0 ? 8 : 1L << 50))
                    .isInstanceOf(GdaException.class);
            assertThatThrownBy(() -> gin.register(
                            gin.rank() == 0 ? Arena.ofAuto().allocate(8) : MemorySegment.ofArray(new long[1])))
                    .hasMessageContaining("Java array");
            try (Arena confined = Arena.ofConfined()) {
                assertThatThrownBy(() -> gin.register((gin.rank() == 0 ? Arena.ofAuto() : confined).allocate(8)))
                        .hasMessageContaining("ofShared");
            }
            assertThatThrownBy(() -> gin.createContext(ContextOptions.DEFAULT.withSignals(1 + gin.rank())))
                    .hasMessageContaining("1 signals")
                    .hasMessageContaining("2 signals");
            List<Window> windows = List.of(gin.allocate(0), gin.allocate(8));
            assertThatThrownBy(() -> windows.get(gin.rank()).close()).hasMessageContaining("same collective");
            passRound(gin);
        });
    }

    @ParameterizedTest
    @EnumSource
    void badArgumentsThrowAndSendNothing(Mode mode) {
        mode.launch(2, gin -> {
            GinContext context =
                    gin.createContext(ContextOptions.DEFAULT.withSignals(2).withCounters(1));
            Window ones =
                    gin.register(Arena.ofAuto().allocate(64).fill((byte) 1).asReadOnly());
            Window dest = gin.allocate(gin.rank() == 0 ? 64 : 16);
            assertThatThrownBy(() -> gin.register(new GpuMemory(GpuMemory.Kind.CUDA, 4096, 64)))
                    .hasMessageContaining("GPU");
            assertThat(List.of(dest.size(0), dest.size(1))).containsExactly(64L, 16L);
            Map<String, Runnable> calls = Map.ofEntries(
                    Map.entry("has 16 bytes on rank 1", () -> context.put(1, dest, 0, ones, 0, 17, 0)),
                    Map.entry("8 bytes at offset 57", () -> context.put(0, dest, 0, ones, 57, 8, 0)),
                    Map.entry("-1 bytes", () -> context.put(0, dest, 0, ones, 0, -1)),
                    Map.entry("at offset " + Long.MAX_VALUE, () -> context.get(0, dest, 0, ones, Long.MAX_VALUE, 2)),
                    Map.entry("no rank 2", () -> context.put(2, dest, 0, ones, 0, 8)),
                    Map.entry("no rank -1", () -> context.flushAsync(-1)),
                    Map.entry("no signal 2", () -> context.put(0, dest, 0, ones, 0, 8, 2)),
                    Map.entry("no signal -2", () -> context.putValue(0, dest, 0, 1, 8, -2, 1, DEFAULT)),
                    Map.entry("no counter 1", () -> context.put(0, dest, 0, ones, 0, 8, 0, 1, 1, DEFAULT)),
                    Map.entry("no barrier 4", () -> context.barrier(gin.world(), 4, BarrierLevel.NONE)),
                    Map.entry("aligned", () -> context.put(0, dest, 0, ones, 0, 8, dest, 12, 1, NONE, DEFAULT)),
                    Map.entry("Unknown options", () -> context.signal(0, 0, 1, 64)),
                    Map.entry("not 9", () -> context.putValue(0, dest, 0, -1, 9)),
                    Map.entry("not 57", () -> context.waitCounter(0, 0, 57)),
                    Map.entry("read-only on rank 1", () -> context.putValue(1, ones, 0, 0, 8)),
                    Map.entry("read-only", () -> context.get(0, ones, 0, dest, 0, 8)),
                    Map.entry("distinct ranks", () -> gin.team(0, 0, 1)));
            calls.forEach((message, call) -> assertThatThrownBy(call::run).hasMessageContaining(message));
            context.barrier();
            assertThat(dest.segment().toArray(JAVA_BYTE)).containsOnly(0);
            assertThat(context.readSignal(0)).isZero();
        });
    }

    @ParameterizedTest
    @EnumSource
    void releaseCompletesWhatIsOnItsWayAndLaterUseThrows(Mode mode) {
        mode.launch(2, gin -> {
            GinContext context = gin.createContext();
            MemorySegment own = Arena.ofAuto().allocate(8, 8);
            Window registered = gin.register(own);
            Window allocated = gin.allocate(8);
            MemorySegment freed = allocated.segment();
            context.putValue(1 - gin.rank(), registered, 0, 42, 8, NONE, 0, GinContext.DEFER_DOORBELL);
            assertThat(allocated.mapped(1 - gin.rank()) != null).isEqualTo(mode == Mode.MAPPED);
            registered.close();
            allocated.close();
            allocated.close();
            assertThat(own.get(JAVA_LONG, 0)).isEqualTo(42);
            assertThatThrownBy(() -> freed.get(JAVA_LONG, 0)).isInstanceOf(IllegalStateException.class);
            assertThatThrownBy(() -> context.putValue(0, registered, 0, 1, 8)).hasMessageContaining("released");
            try (Gin other = Gin.open(gin.group())) {
                Window foreign = other.allocate(8);
                assertThatThrownBy(() -> context.putValue(0, foreign, 0, 1, 8)).hasMessageContaining("another Gin");
            }
            GinContext last = gin.createContext();
            context.close();
            assertThatThrownBy(() -> context.signal(0, 0)).hasMessageContaining("destroyed");
            gin.close();
            assertThatThrownBy(() -> last.signal(0, 0)).isInstanceOf(IllegalStateException.class);
        });
    }

    /** Each rank passes its number to the next. */
    private static GinContext passRound(Gin gin) {
        GinContext context = gin.createContext();
        Window window = gin.allocate(8);
        context.putValue((gin.rank() + 1) % gin.size(), window, 0, 100 + gin.rank(), 8, 0, 1, DEFAULT);
        context.waitSignal(0, 1);
        assertThat(window.segment().get(JAVA_LONG, 0)).isEqualTo(100 + (gin.rank() + gin.size() - 1) % gin.size());
        return context;
    }
}
