package dev.gda.ionic;

import dev.gda.ring.Barriers;
import dev.gda.ring.Ring;
import java.lang.foreign.MemorySegment;

/** The doorbell of one queue: its number and a wrapped index, stored to an uncached register. */
final class IonicDoorbell {
    static final int NUMBER_SHIFT = 24;

    private final MemorySegment register;
    private final int number;

    IonicDoorbell(Ring ring) {
        register = ring.doorbell();
        number = ring.id();
    }

    static long of(int number, int slot) {
        return Integer.toUnsignedLong(number) << NUMBER_SHIFT | slot;
    }

    void ring(int slot) {
        Barriers.toDevice();
        Barriers.storeDoorbell(register, 0, of(number, slot));
    }
}
