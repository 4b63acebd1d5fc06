package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/** Sleeps on file descriptors. */
public final class Poll {
    public static final int FOR_EVER = -1;

    private static final short POLLIN = 1;
    private static final long ENTRY_BYTES = 8;
    private static final int EVENTS = 4;
    private static final int RETURNED_EVENTS = 6;

    private Poll() {}

    /** Returns those that have input or have hung up. It may return none before the time is up. */
    public static List<Integer> readable(List<Integer> descriptors, int millis) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment entries = arena.allocate(descriptors.size() * ENTRY_BYTES, Integer.BYTES);
            for (int i = 0; i < descriptors.size(); i++) {
                entries.set(JAVA_INT, i * ENTRY_BYTES, descriptors.get(i));
                entries.set(JAVA_SHORT, i * ENTRY_BYTES + EVENTS, POLLIN);
            }
            Libc.call("poll", entries.address(), descriptors.size(), millis);
            List<Integer> ready = new ArrayList<>();
            for (int i = 0; i < descriptors.size(); i++) {
                if (entries.get(JAVA_SHORT, i * ENTRY_BYTES + RETURNED_EVENTS) != 0) {
                    ready.add(descriptors.get(i));
                }
            }
            return ready;
        }
    }
}
