package dev.gda.proxy;

import java.nio.ByteBuffer;
import java.util.Random;

/** Seeded damage to well-formed bytes. {@code -Dgda.fuzz.seed} and {@code -Dgda.fuzz.cases} ask for more. */
final class Fuzz {
    static final long SEED = Long.getLong("gda.fuzz.seed", 1);
    static final int CASES = Integer.getInteger("gda.fuzz.cases", 600);

    private static final long[] EDGES = {0, 1, -1, 8, -8, Rig.BYTES, Long.MAX_VALUE, Long.MIN_VALUE, 1L << 32};

    private Fuzz() {}

    /** Returns an offset in a region at which {@code bytes} fit, often the first or the last. */
    static int place(Random random, int bytes) {
        int last = Rig.BYTES - bytes;
        return switch (random.nextInt(4)) {
            case 0 -> 0;
            case 1 -> last;
            default -> random.nextInt(last + 1);
        };
    }

    /** Changes the 8-byte word at {@code offset}. */
    static void damage(Random random, ByteBuffer bytes, int offset) {
        long word = bytes.getLong(offset);
        long edge = EDGES[random.nextInt(EDGES.length)];
        bytes.putLong(
                offset,
                switch (random.nextInt(5)) {
                    case 0 -> edge;
                    case 1 -> word + edge;
                    case 2 -> random.nextLong();
                    default -> word ^ 1L << random.nextInt(Long.SIZE);
                });
    }

    static boolean inRegion(long offset, long bytes) {
        return offset >= 0 && bytes >= 0 && offset <= Rig.BYTES && bytes <= Rig.BYTES - offset;
    }
}
