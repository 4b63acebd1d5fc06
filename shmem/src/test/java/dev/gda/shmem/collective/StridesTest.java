package dev.gda.shmem.collective;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Random;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class StridesTest {
    @ParameterizedTest
    @ValueSource(ints = {1, 3, 4, 8, 15, 64, 65})
    void elementsMoveAndTheGapsStay(int element) {
        int count = 1500;
        byte[] source = new byte[5 + count * (element + 3)];
        byte[] expected = new byte[7 + count * (element + 1)];
        new Random(1).nextBytes(source);
        new Random(2).nextBytes(expected);
        MemorySegment from = Arena.ofAuto().allocateFrom(JAVA_BYTE, source).asReadOnly();
        MemorySegment[] dests = {
            Arena.ofAuto().allocateFrom(JAVA_BYTE, expected), MemorySegment.ofArray(expected.clone())
        };
        for (int i = 0; i < count; i++) {
            System.arraycopy(source, 5 + i * (element + 3), expected, 7 + i * (element + 1), element);
        }
        for (MemorySegment dest : dests) {
            Strides.copy(from, 5, element + 3, dest, 7, element + 1, element, count);
            assertThat(dest.toArray(JAVA_BYTE)).isEqualTo(expected);
        }
    }
}
