package dev.gda.testing;

import java.util.Arrays;
import java.util.Random;

/** Spoils messages for the property tests of decoders. */
public final class Damage {
    private Damage() {}

    /** Returns a copy that differs: cut short, with a few bytes changed, with an extreme length field, or all junk. */
    public static byte[] to(byte[] message, long seed) {
        Random random = new Random(seed);
        byte[] copy = message.clone();
        while (Arrays.equals(copy, message)) {
            int at = random.nextInt(copy.length);
            switch (random.nextInt(4)) {
                case 0 -> copy = Arrays.copyOf(copy, at);
                case 1 -> copy[at] ^= (byte) (1 << random.nextInt(8));
                case 2 ->
                    Arrays.fill(copy, at, Math.min(at + 4, copy.length), (byte) (random.nextBoolean() ? 127 : -1));
                default -> random.nextBytes(copy);
            }
        }
        return copy;
    }
}
