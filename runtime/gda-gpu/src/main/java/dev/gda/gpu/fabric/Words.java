package dev.gda.gpu.fabric;

import java.util.stream.LongStream;

/** Builds a struct of the device headers, field by field. */
final class Words {
    private final LongStream.Builder words = LongStream.builder();
    private int count;

    Words add(long... fields) {
        for (long field : fields) {
            words.add(field);
            count++;
        }
        return this;
    }

    /** Adds two 32-bit fields. */
    Words pair(int first, int second) {
        return add(Integer.toUnsignedLong(first) | (long) second << Integer.SIZE);
    }

    /** Adds a {@code gda::Place}. */
    Words place(long address, int key) {
        return add(address).pair(key, 0);
    }

    /** Adds zeros up to a multiple of so many bytes. */
    Words align(int bytes) {
        return add(new long[Math.floorMod(-count, bytes / Long.BYTES)]);
    }

    long[] toArray() {
        return words.build().toArray();
    }
}
