package dev.gda.api.os;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MemmoveTest {
    private static final int BYTES = 8192;

    @ParameterizedTest
    @ValueSource(ints = {0, 100, 4096, 14_337, 3_000_000})
    void copiesExactlyTheRangeFromEitherKindOfMemory(int bytes) {
        byte[] data = new byte[bytes + 10];
        new Random(bytes).nextBytes(data);
        byte[] expected = new byte[bytes + 10];
        System.arraycopy(data, 3, expected, 5, bytes);
        MemorySegment array = MemorySegment.ofArray(data);
        Arena arena = Arenas.open();
        try {
            for (MemorySegment source :
                    new MemorySegment[] {array, arena.allocate(data.length).copyFrom(array)}) {
                MemorySegment dest = arena.allocate(data.length);
                Memmove.copyOut(source, 3, dest, 5, bytes);
                assertThat(dest.mismatch(MemorySegment.ofArray(expected))).isEqualTo(-1);
            }
        } finally {
            Arenas.close(arena);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void threadsThatCopyWithoutPauseDoNotKeepAnArenaOpen(boolean users) throws InterruptedException {
        Arena arena = users ? Arena.ofShared() : Arenas.open();
        MemorySegment memory = arena.allocate(2 << 20);
        CountDownLatch copying = new CountDownLatch(600);
        CountDownLatch refused = new CountDownLatch(6);
        for (int i = 0; i < 6; i++) {
            Thread.ofPlatform().daemon().start(() -> {
                try {
                    while (true) {
                        Memmove.copyOut(memory, 0, memory, 1 << 20, 1 << 20);
                        copying.countDown();
                    }
                } catch (IllegalStateException closed) {
                    refused.countDown();
                }
            });
        }
        copying.await();
        if (users) {
            arena.close();
        } else {
            Arenas.close(arena);
        }
        assertThat(refused.await(1, TimeUnit.MINUTES)).isTrue();
    }

    /** Libc is used only after the first gibibyte. */
    @BeforeAll
    static void copyEnoughToLink() {
        MemorySegment memory = MemorySegment.ofArray(new long[1 << 14]);
        for (int i = 0; i < 1 << 14; i++) {
            Memmove.copyOut(memory, 0, memory, 1 << 16, 1 << 16);
        }
    }

    @Test
    void shortCopiesGiveWhatTheJdksDoHoweverTheRangesOverlap() {
        byte[] start = new byte[128];
        new Random(1).nextBytes(start);
        MemorySegment memory = Arena.ofAuto().allocate(start.length);
        for (int bytes = 0; bytes <= 40; bytes++) {
            for (int to = 0; to <= 84; to++) {
                byte[] expected = start.clone();
                System.arraycopy(expected, 42, expected, to, bytes);
                memory.copyFrom(MemorySegment.ofArray(start));
                Memmove.copy(memory, 42, memory, to, bytes);
                assertThat(memory.mismatch(MemorySegment.ofArray(expected)))
                        .as("%d bytes to %d", bytes, to)
                        .isNegative();
            }
        }
    }

    @Test
    void aShortCopyThatIsRefusedWritesNothing() {
        MemorySegment source = Arena.ofAuto().allocate(64).fill((byte) 1);
        MemorySegment dest = Arena.ofAuto().allocate(32);
        for (int size = 1; size <= 32; size++) {
            int bytes = size;
            for (long to : new long[] {-1, 33 - bytes}) {
                assertThatThrownBy(() -> Memmove.copy(source, 0, dest, to, bytes))
                        .isInstanceOf(IndexOutOfBoundsException.class);
            }
        }
        assertThat(dest.mismatch(MemorySegment.ofArray(new byte[32]))).isNegative();
    }

    @Test
    void refusesWhatTheJvmWould() {
        MemorySegment good = Arenas.open().allocate(BYTES);
        MemorySegment freed;
        try (Arena arena = Arena.ofConfined()) {
            freed = arena.allocate(BYTES);
        }
        assertThatThrownBy(() -> Memmove.copyOut(good, 1, good, 0, BYTES))
                .isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> Memmove.copyOut(good, 0, good, -1, BYTES))
                .isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> Memmove.copyOut(freed, 0, good, 0, BYTES)).isInstanceOf(IllegalStateException.class);
        assertThatThrownBy(() -> Memmove.copyOut(good, 0, freed, 0, BYTES)).isInstanceOf(IllegalStateException.class);
        assertThatThrownBy(() -> Memmove.copyOut(good, 0, good.asReadOnly(), 0, BYTES))
                .isInstanceOf(IllegalArgumentException.class);
    }
}
