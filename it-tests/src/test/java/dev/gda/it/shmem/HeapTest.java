package dev.gda.it.shmem;

import static dev.gda.it.shmem.Data.assertSame;
import static dev.gda.it.shmem.Data.next;
import static dev.gda.it.shmem.Data.random;
import static dev.gda.it.shmem.Data.zeros;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.api.os.HostMemory;
import dev.gda.api.os.Libc;
import dev.gda.gin.Gin;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.Team;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Prerequisites;
import dev.gda.testing.Resources;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class HeapTest {
    private static final long GIB = 1L << 30;

    @Setup.Everywhere
    void blocksAreZeroedAlignedAndApartHoweverTheyComeAndGo(Setup setup) {
        setup.launch(2, shmem -> {
            SplittableRandom random = new SplittableRandom(3);
            List<MemorySegment> live = new ArrayList<>();
            for (int step = 0; step < 30; step++) {
                long bytes = 1 + random.nextLong(1L << random.nextInt(4, 22));
                long alignment = 1L << random.nextInt(22);
                MemorySegment block = shmem.malloc(bytes, alignment);
                assertThat(block.address() % Math.max(64, alignment)).isZero();
                assertSame(block, zeros(bytes), "a new block");
                shmem.barrierAll();
                shmem.put(block, random(bytes, bytes), next(shmem));
                shmem.barrierAll();
                live.add(block);
                while (live.size() > random.nextInt(4)) {
                    MemorySegment old = live.remove(random.nextInt(live.size()));
                    assertSame(old, random(old.byteSize(), old.byteSize()), "an old block");
                    shmem.free(old);
                }
            }
        });
    }

    @Setup.OnEachPath
    void reallocKeepsTheContentsAndAFailedOneKeepsTheBlock(Setup setup) {
        setup.with("heap", "4M").launch(2, shmem -> {
            MemorySegment first = shmem.malloc(100);
            shmem.putNbi(first, random(1, 100), next(shmem));
            MemorySegment grown = shmem.realloc(first, 3 << 20);
            assertThat(first.scope().isAlive()).isFalse();
            assertSame(grown, zeros(3 << 20).copyFrom(random(1, 100)), "grown");
            assertThatThrownBy(() -> shmem.realloc(grown, 5 << 20))
                    .isInstanceOf(GdaException.class)
                    .hasMessageContainingAll("heap is full", "GDA_HEAP");
            MemorySegment shrunk = shmem.realloc(grown, 10);
            assertSame(shrunk, random(1, 100).asSlice(0, 10), "shrunk");
            assertThat(shmem.realloc(shrunk, 0).byteSize()).isZero();
            assertThat(shmem.malloc(4 << 20).byteSize()).isEqualTo(4 << 20);
        });
    }

    @Test
    void reallocOfNullAllocates() {
        Setup.SHM.launch(2, shmem -> {
            assertThat(shmem.realloc(null, 0).byteSize()).isZero();
            MemorySegment block = shmem.realloc(null, 100);
            assertThat(shmem.isSymmetric(block)).isTrue();
            assertSame(block, zeros(100), "new");
        });
    }

    @Test
    void sizeZeroAndNullNeedNoOtherPe() {
        Setup.SHM.launch(2, shmem -> {
            if (shmem.myPe() == 0) {
                MemorySegment empty = shmem.malloc(0);
                assertThat(empty.byteSize()).isZero();
                shmem.put(empty, zeros(0), 1);
                shmem.free(empty);
                shmem.free(null);
            }
            shmem.barrierAll();
        });
    }

    @Setup.OnEachPath
    void differentSizesAreRefusedOnAllPesAndTheHeapStaysSymmetric(Setup setup) {
        setup.launch(3, shmem -> {
            assertThatThrownBy(() -> shmem.malloc(shmem.myPe() == 2 ? 200 : 100))
                    .isInstanceOf(GdaException.class)
                    .hasMessageContainingAll("malloc(100)", "malloc(200)");
            MemorySegment a = shmem.malloc(8);
            MemorySegment b = shmem.malloc(8);
            assertThatThrownBy(() -> shmem.free(shmem.myPe() == 0 ? a : b)).isInstanceOf(GdaException.class);
            shmem.putLong(b, 0, 5, next(shmem));
            shmem.barrierAll();
            assertThat(b.get(JAVA_LONG, 0)).isEqualTo(5);
        });
    }

    @Test
    void moreThanTheHostHasIsRefusedBeforeAnyTouch() {
        long most = HostMemory.total() * 3 / 4;
        Setup.SHM.with("heap", "1T").launch(2, shmem -> {
            assertThatThrownBy(() -> shmem.malloc(most))
                    .isInstanceOf(GdaException.class)
                    .hasMessageContaining("Not enough memory");
            assertThatThrownBy(() -> shmem.malloc(Long.MAX_VALUE)).hasMessageContaining("heap is full");
        });
    }

    @Setup.OnEachPath
    void offsetsWorkPast4GibAndUntouchedPagesCostNothing(Setup setup) {
        Prerequisites.require(HostMemory.available() > 10 * GIB, "less than 10 GiB of memory is free");
        setup.with("heap", "64G").launch(2, shmem -> {
            long before = sharedBytes();
            MemorySegment block = shmem.malloc(4 * GIB + 8192);
            shmem.put(block, 4 * GIB - 100, random(4, 4000), 0, 4000, next(shmem));
            shmem.atomicAddLong(block, 4 * GIB + 8000, 9, next(shmem));
            shmem.barrierAll();
            assertSame(block.asSlice(4 * GIB - 100, 4000), random(4, 4000), "across 4 GiB");
            assertSame(block.asSlice(0, 8192), zeros(8192), "where a 32-bit offset would land");
            assertThat(shmem.getLong(block, 4 * GIB + 8000, next(shmem))).isEqualTo(9);
            assertThat(sharedBytes() - before).isLessThan(32 << 20);
        });
    }

    @Setup.OnEachPath
    void aPutThatLandsAfterFreeDoesNotShowInTheNextBlock(Setup setup) {
        setup.launch(2, shmem -> {
            MemorySegment block = shmem.malloc(10_000);
            shmem.free(block);
            Libc.memoryAt(block.address(), block.byteSize()).fill((byte) 1);
            MemorySegment next = shmem.malloc(10_000);
            assertThat(next.address()).isEqualTo(block.address());
            assertThat(next.mismatch(MemorySegment.ofArray(new byte[10_000]))).isNegative();
        });
    }

    @Test
    void freeGivesThePagesBack() {
        Setup.SHM.launch(1, shmem -> {
            long before = sharedBytes();
            MemorySegment block = shmem.malloc(64 << 20).fill((byte) 1);
            assertThat(sharedBytes() - before).isGreaterThan(60 << 20);
            shmem.free(block);
            assertThat(sharedBytes() - before).isLessThan(4 << 20);
        });
    }

    @Test
    void onlyANeighboursMemoryCanBeUsedDirectly() {
        Setup.MIXED.launch(4, shmem -> {
            MemorySegment block = shmem.malloc(64);
            assertThat(shmem.mapped(block, shmem.myPe() ^ 1)).isNull();
            MemorySegment neighbours = shmem.mapped(block.asSlice(8, 8), shmem.myPe() ^ 2);
            neighbours.set(JAVA_LONG, 0, shmem.myPe());
            shmem.barrierAll();
            assertThat(block.get(JAVA_LONG, 8)).isEqualTo(shmem.myPe() ^ 2);
            assertThat(shmem.isSymmetric(block.asSlice(3))).isTrue();
            assertThat(shmem.isSymmetric(neighbours)).isFalse();
            shmem.free(block);
            assertThatThrownBy(() -> neighbours.get(JAVA_LONG, 0)).isInstanceOf(IllegalStateException.class);
        });
    }

    @Test
    @FullMatrixOnly
    void aBlockThatIoHeldDuringFreeIsStillInvalidatedByClose() {
        MemorySegment block;
        try (Shmem shmem = Shmem.init()) {
            MemorySegment held = shmem.malloc(8);
            block = held;
            try (PendingRead _ = new PendingRead(held)) {
                assertThatThrownBy(() -> shmem.free(held)).hasMessageContaining("another thread is using");
            }
        }
        assertThat(block.scope().isAlive()).isFalse();
    }

    @Test
    @FullMatrixOnly
    void whatIoHoldsDuringCloseIsFreedWhenItEnds() {
        Shmem.init().close();
        new PendingRead(zeros(1)).close(); // the JDK keeps a socket from its first pipe on
        Resources before = Resources.now();
        Shmem shmem = Shmem.init();
        Gin gin = Gin.open(shmem.job().world());
        MemorySegment block = shmem.malloc(8);
        MemorySegment window = gin.allocate(8).segment();
        try (PendingRead _ = new PendingRead(block);
                PendingRead _ = new PendingRead(window)) {
            gin.close();
            shmem.close();
            assertThatThrownBy(() -> shmem.putLong(block, 0, 1, 0)).hasMessageContaining("closed");
        }
        before.assertRestored();
        assertThat(List.of(block, window)).noneMatch(memory -> memory.scope().isAlive());
    }

    @Setup.OnEachPath
    void theSharedTeamIsWhatMappedReaches(Setup setup) {
        setup.launch(3, shmem -> {
            MemorySegment block = shmem.malloc(8);
            for (int pe = 0; pe < shmem.nPes(); pe++) {
                assertThat(shmem.world().translatePe(pe, shmem.shared()) != Team.NOT_A_MEMBER)
                        .isEqualTo(shmem.mapped(block, pe) != null);
            }
            shmem.shared().sync();
        });
    }

    private static long sharedBytes() throws IOException {
        return Files.readAllLines(Path.of("/proc/self/status")).stream()
                .filter(line -> line.startsWith("RssShmem:"))
                .mapToLong(line -> 1024 * Long.parseLong(line.replaceAll("\\D", "")))
                .findFirst()
                .orElseThrow();
    }
}
