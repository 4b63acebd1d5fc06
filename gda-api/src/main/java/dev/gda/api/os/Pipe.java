package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.gda.api.GdaException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * A non-blocking pipe. It wakes a thread that is in {@link Poll}; and since its reading end hangs up when the last
 * writer goes, it tells another process that this one has died, however that came about.
 *
 * @param reader the descriptor of the reading end
 * @param writer the descriptor of the writing end
 */
public record Pipe(int reader, int writer) {
    private static final int DRAIN_BYTES = 256;

    public static Pipe open() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment ends = arena.allocate(JAVA_INT, 2);
            int result = Libc.call("pipe2", ends.address(), Libc.NONBLOCK_AND_CLOEXEC);
            if (result < 0) {
                throw new GdaException("Cannot open a pipe: " + Libc.describe(result) + ". Raise 'ulimit -n'.");
            }
            return new Pipe(ends.getAtIndex(JAVA_INT, 0), ends.getAtIndex(JAVA_INT, 1));
        }
    }

    public void signal() {
        try (Arena arena = Arena.ofConfined()) {
            Libc.call("write", writer, arena.allocate(1).address(), 1);
        }
    }

    public void drain() {
        try (Arena arena = Arena.ofConfined()) {
            Libc.call("read", reader, arena.allocate(DRAIN_BYTES).address(), DRAIN_BYTES);
        }
    }

    /** Call it once. */
    public void close() {
        Libc.call("close", writer);
        Libc.call("close", reader);
    }
}
