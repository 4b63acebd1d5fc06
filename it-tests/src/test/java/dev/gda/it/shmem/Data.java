package dev.gda.it.shmem;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.shmem.Shmem;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;

/** Seeded bytes, and the places in which a program may keep them. */
final class Data {
    enum Place {
        ARRAY,
        NATIVE,
        SYMMETRIC;

        /** Returns a copy of {@code contents} here. Collective for {@link #SYMMETRIC}, where all give one size. */
        MemorySegment hold(Shmem shmem, MemorySegment contents) {
            long bytes = contents.byteSize();
            MemorySegment place = switch (this) {
                case ARRAY -> MemorySegment.ofArray(new byte[(int) bytes]);
                case NATIVE -> Arena.ofAuto().allocate(bytes);
                case SYMMETRIC -> shmem.malloc(bytes);
            };
            return place.copyFrom(contents);
        }
    }

    private Data() {}

    static MemorySegment random(long seed, long bytes) {
        byte[] data = new byte[(int) bytes];
        new SplittableRandom(seed).nextBytes(data);
        return MemorySegment.ofArray(data);
    }

    static MemorySegment zeros(long bytes) {
        return MemorySegment.ofArray(new byte[(int) bytes]);
    }

    static void assertSame(MemorySegment actual, MemorySegment expected, Object what) {
        assertThat(actual.byteSize()).as("size of %s", what).isEqualTo(expected.byteSize());
        long at = actual.mismatch(expected);
        if (at >= 0) {
            throw new AssertionError(what + ": byte " + at + " of " + actual.byteSize() + " is "
                    + actual.get(JAVA_BYTE, at) + ", not " + expected.get(JAVA_BYTE, at));
        }
    }

    static int next(Shmem shmem) {
        return (shmem.myPe() + 1) % shmem.nPes();
    }

    static int previous(Shmem shmem) {
        return (shmem.myPe() + shmem.nPes() - 1) % shmem.nPes();
    }
}
