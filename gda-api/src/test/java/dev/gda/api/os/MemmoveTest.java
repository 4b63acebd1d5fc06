package dev.gda.api.os;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MemmoveTest {
    private static final int BYTES = 8192;

    @ParameterizedTest
    @ValueSource(ints = {0, 100, 4096, 14_337, 300_000})
    void copiesExactlyTheRangeFromEitherKindOfMemory(int bytes) {
        byte[] data = new byte[bytes + 10];
        new Random(bytes).nextBytes(data);
        byte[] expected = new byte[bytes + 10];
        System.arraycopy(data, 3, expected, 5, bytes);
        MemorySegment array = MemorySegment.ofArray(data);
        try (Arena arena = Arena.ofConfined()) {
            for (MemorySegment source :
                    new MemorySegment[] {array, arena.allocate(data.length).copyFrom(array)}) {
                MemorySegment dest = arena.allocate(data.length);
                Memmove.copy(source, 3, dest, 5, bytes);
                assertThat(dest.mismatch(MemorySegment.ofArray(expected))).isEqualTo(-1);
            }
        }
    }

    @Test
    void refusesWhatTheJvmWould() {
        MemorySegment good = Arena.ofAuto().allocate(BYTES);
        MemorySegment freed;
        try (Arena arena = Arena.ofShared()) {
            freed = arena.allocate(BYTES);
        }
        assertThatThrownBy(() -> Memmove.copy(good, 1, good, 0, BYTES)).isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> Memmove.copy(good, 0, good, -1, BYTES)).isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> Memmove.copy(freed, 0, good, 0, BYTES)).isInstanceOf(IllegalStateException.class);
        assertThatThrownBy(() -> Memmove.copy(good, 0, freed, 0, BYTES)).isInstanceOf(IllegalStateException.class);
        assertThatThrownBy(() -> Memmove.copy(good, 0, good.asReadOnly(), 0, BYTES))
                .isInstanceOf(IllegalArgumentException.class);
    }
}
