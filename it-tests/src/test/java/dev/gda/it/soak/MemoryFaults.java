package dev.gda.it.soak;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.gda.api.GdaException;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.it.shmem.PendingRead;
import dev.gda.shmem.Context;
import dev.gda.shmem.RegisteredBuffer;
import dev.gda.shmem.Shmem;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;

/** Trials in which memory ends, or is shared, at a bad moment. No byte may go astray, and the job must go on. */
final class MemoryFaults {
    private static final int LARGEST = 2 << 20;
    private static final int PAGE = 4096;

    private MemoryFaults() {}

    /** An arena closes under a window and a registered buffer while transfers run. What takes its place stays zero. */
    @SuppressWarnings("MustBeClosedChecker") // closing it is the fault
    static void closeArena(Plan plan) {
        repeat(plan, (shmem, gin, bytes) -> {
            int next = (gin.rank() + 1) % gin.size();
            MemorySegment ones = shmem.malloc(bytes).fill((byte) 1);
            Arena arena = Arena.ofShared();
            MemorySegment buffer = arena.allocate(bytes);
            try (Arena later = Arena.ofShared();
                    Window source = gin.allocate(bytes);
                    Window doomed = gin.register(arena.allocate(bytes));
                    RegisteredBuffer _ = shmem.register(buffer);
                    GinContext puts = gin.createContext();
                    Context gets = shmem.createContext()) {
                source.segment().fill((byte) 1);
                shmem.barrierAll();
                Workers users = new Workers(_ -> {});
                users.startLoop("putter", () -> {
                    puts.put(next, doomed, 0, source, 0, bytes);
                    puts.flush();
                });
                users.startLoop("getter", () -> {
                    gets.getNbi(buffer, ones, next);
                    gets.quiet();
                });
                Interruptions.pause(plan.random("arena", gin.rank(), bytes));
                arena.close();
                List<MemorySegment> successors = List.of(later.allocate(bytes), later.allocate(bytes));
                Checks.allow(users.join(), Checks::isRefusal);
                gin.group().barrier();
                successors.forEach(fresh -> Checks.allZero(fresh, "memory allocated after the arena closed"));
                // Where the first of these lies at the buffer's address, it must not inherit its registration.
                gets.close();
                shmem.get(successors.getFirst(), ones, next);
                Checks.same(successors.getFirst(), ones, "a get into the buffer's successor");
            }
            shmem.free(ones);
        });
    }

    /** One rank's I/O holds a block. Free and realloc throw on all ranks, change nothing, and work afterwards. */
    static void freeDuringIo(Plan plan) {
        int holder = plan.random("holder").nextInt(plan.ranks());
        RankRunner.run(plan, (shmem, _) -> {
            MemorySegment block = shmem.malloc(PAGE).fill((byte) 1);
            try (PendingRead _ = shmem.myPe() == holder ? new PendingRead(block) : null) {
                Runnable release = plan.seed() % 2 == 0 ? () -> shmem.free(block) : () -> shmem.realloc(block, 1);
                assertThatThrownBy(release::run).hasMessageContaining("another thread is using");
                MemorySegment other = shmem.malloc(PAGE);
                assertThat(other.asOverlappingSlice(block)).isEmpty();
                Checks.same(shmem.getByte(block, 0, holder), 1, "the held block");
                Checks.same(block.get(JAVA_BYTE, 0), 1, "this rank's block");
            }
            shmem.free(block);
            assertThat(shmem.malloc(PAGE).address()).isEqualTo(block.address());
        });
    }

    /** Other threads leave puts incomplete, or go on putting, while their target is freed and its range used again. */
    static void latePuts(Plan plan) {
        repeat(plan, (shmem, gin, least) -> {
            int bytes = Math.max(least, LARGEST / 4); // so much that it is still on its way after a free and a malloc
            int next = (gin.rank() + 1) % gin.size();
            MemorySegment ones = shmem.malloc(bytes).fill((byte) 1);
            MemorySegment block = shmem.malloc(bytes);
            Window source = gin.allocate(bytes);
            Window window = gin.allocate(bytes);
            source.segment().fill((byte) 1);
            try (Context idle = shmem.createContext();
                    Context busy = shmem.createContext();
                    GinContext context = gin.createContext()) {
                Workers once = new Workers(_ -> {});
                once.start("leaver", () -> {
                    for (int i = 0; i < 200; i++) {
                        idle.putNbi(block, ones, next);
                    }
                    context.put(next, window, 0, source, 0, bytes, -1, 0, -1, GinContext.DEFER_DOORBELL);
                });
                once.finish();
                Workers racing = new Workers(_ -> {});
                racing.startLoop("racer", () -> busy.putNbi(block, ones, next));
                shmem.free(block);
                MemorySegment laterBlock = shmem.malloc(bytes);
                window.close();
                try (Window laterWindow = gin.allocate(bytes)) {
                    Checks.allow(racing.join(), IllegalStateException.class::isInstance);
                    idle.quiet();
                    busy.quiet();
                    context.barrier(); // it would throw had a put come after its window's close
                    Checks.allZero(laterBlock, "the block in the freed one's place");
                    Checks.allZero(laterWindow.segment(), "the window in the closed one's place");
                }
                shmem.free(laterBlock);
            }
            source.close();
            shmem.free(ones);
        });
    }

    /** A file behind a window and a buffer is cut short. A transfer past its end fails, even in the last page, and other contexts go on. */
    static void shrinkFile(Plan plan) {
        RankRunner.run(plan, (shmem, gin) -> {
            int next = (gin.rank() + 1) % gin.size();
            MemorySegment block = shmem.malloc(4 * PAGE);
            int kept = 1 + plan.random("kept").nextInt(3 * PAGE);
            try (Arena arena = Arena.ofShared();
                    FileChannel file = FileChannel.open(
                            Files.createTempFile("soak", null),
                            StandardOpenOption.READ,
                            StandardOpenOption.WRITE,
                            StandardOpenOption.DELETE_ON_CLOSE);
                    Window mapped = gin.register(file.map(FileChannel.MapMode.READ_WRITE, 0, 4 * PAGE, arena)
                            .fill((byte) 1));
                    RegisteredBuffer _ = shmem.register(mapped.segment());
                    Window copy = gin.allocate(4 * PAGE);
                    GinContext healthy = gin.createContext()) {
                file.truncate(kept);
                healthy.barrier();
                try (GinContext failing = gin.createContext()) {
                    assertThatThrownBy(() -> {
                                failing.get(next, copy, 0, mapped, 0, kept + 1);
                                failing.flush();
                            })
                            .isInstanceOf(GdaException.class);
                }
                healthy.barrier();
                MemorySegment buffer = mapped.segment();
                assertThatThrownBy(() -> shmem.put(block, 0, buffer, kept, 8, next))
                        .hasMessageContaining("shortened");
                assertThatThrownBy(() -> shmem.get(buffer, 3 * PAGE + 1, block, 0, 8, next))
                        .hasMessageContaining("shortened");
                shmem.put(block, 0, buffer, kept - 1, 1, next);
                shmem.barrierAll();
                Checks.same(block.get(JAVA_BYTE, 0), 1, "the file's last byte");
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
    }

    /** All ranks add to one int, while one rank puts to the int after it and the owner stores to the one before another. */
    static void neighbouringWords(Plan plan) {
        int adds = 400 * plan.effort();
        RankRunner.run(plan, (shmem, _) -> {
            MemorySegment ints = shmem.malloc(4 * Integer.BYTES);
            AtomicBoolean over = new AtomicBoolean();
            Workers writer = new Workers(_ -> {});
            writer.start("neighbour", () -> {
                try (Context context = shmem.createContext()) {
                    for (int count = 1; !over.get() && shmem.myPe() < 2; count++) {
                        // Checked last thing before the next write, which would hide that this one was undone.
                        Checks.same(
                                context.getInt(ints, shmem.myPe() == 0 ? 8 : 4, 0),
                                count - 1,
                                "the int beside an atomic's");
                        if (shmem.myPe() == 0) {
                            ints.set(JAVA_INT, 8, count);
                        } else {
                            context.putInt(ints, 4, count, 0);
                        }
                        context.quiet();
                        LockSupport.parkNanos(count % 500 == 0 ? 50_000 : 0);
                    }
                }
            });
            for (int i = 0; i < adds; i++) {
                shmem.atomicAddInt(ints, 0, 1, 0);
                shmem.atomicCompareSwapInt(ints, 12, shmem.atomicFetchInt(ints, 12, 0), i, 0);
            }
            shmem.barrierAll();
            over.set(true);
            writer.finish();
            Checks.same(shmem.atomicFetchInt(ints, 0, 0), (long) adds * shmem.nPes(), "the sum");
        });
    }

    /** A put is refused while its poster sleeps. Every wait and poll of that rank ends, and it can close the context. */
    @SuppressWarnings("MustBeClosedChecker")
    static void losePost(Plan plan) {
        RankRunner.run(plan, (_, gin) -> {
            Arena arena = Arena.ofShared();
            try (Window gone = gin.register(arena.allocate(PAGE));
                    Window source = gin.allocate(PAGE);
                    GinContext other = gin.createContext()) {
                GinContext lossy = gin.createContext();
                lossy.put(0, gone, 0, source, 0, PAGE); // imports it while it is there
                lossy.barrier();
                arena.close();
                other.barrier();
                if (gin.rank() == 1) {
                    Workers waiters = new Workers(_ -> {});
                    waiters.start("waiter", () -> lossy.waitSignal(0, 1));
                    waiters.start("waiter", () -> other.waitSignal(0, 1));
                    waiters.startLoop("poller", () -> lossy.readSignal(0));
                    waiters.startLoop("poller", () -> other.readCounter(0));
                    // Some providers refuse at once.
                    Throwable atOnce = catchThrowable(() -> lossy.put(0, gone, 0, source, 0, PAGE));
                    assertThat(waiters.join()).hasSize(4).allMatch(GdaException.class::isInstance);
                    assertThatThrownBy(lossy::quiet).isInstanceOf(GdaException.class);
                    Checks.allow(atOnce == null ? List.of() : List.of(atOnce), Checks::isReported);
                }
                other.barrier();
                lossy.close();
                other.signal(gin.rank(), 0);
                other.waitSignal(0, 1);
            }
        });
    }

    private interface Round {
        void run(Shmem shmem, Gin gin, int bytes);
    }

    private static void repeat(Plan plan, Round round) {
        RankRunner.run(plan, (shmem, gin) -> {
            for (int turn = 0; turn < 2 * plan.effort(); turn++) {
                round.run(shmem, gin, PAGE + Plan.anyMagnitude(plan.random("size", turn), LARGEST));
            }
        });
    }
}
