package dev.gda.ep.host;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class RowCopierTest {
    /** It goes on past a race, in which both ways are taken. */
    @Test
    void everyPlaceGetsTheRowAndNoMore() {
        int bytes = 4096 + 38;
        byte[] random = new byte[bytes + 8192];
        new SplittableRandom(1).nextBytes(random);
        RowCopier copier = new RowCopier(bytes);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment source = arena.allocateFrom(JAVA_BYTE, random);
            MemorySegment[] dests = {arena.allocate(bytes + 8), arena.allocate(bytes + 8), arena.allocate(bytes + 8)};
            long[] offsets = {1, 2, 7};
            for (int from = 0; from < RowCopier.PAIRS_BEFORE_RACE + 200; from++) {
                copier.copy(from % 100 == 0 ? MemorySegment.ofArray(random) : source, from, dests, offsets, 3);
                for (int place = 0; place < 3; place++) {
                    MemorySegment dest = dests[place];
                    long at = offsets[place];
                    assertThat(dest.asSlice(at, bytes).mismatch(source.asSlice(from, bytes)))
                            .isEqualTo(-1);
                    assertThat(dest.get(JAVA_BYTE, at - 1) | dest.get(JAVA_BYTE, at + bytes))
                            .isZero();
                }
            }
        }
    }
}
