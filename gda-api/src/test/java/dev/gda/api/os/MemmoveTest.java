package dev.gda.api.os;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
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
