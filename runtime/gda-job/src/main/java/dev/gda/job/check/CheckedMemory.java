package dev.gda.job.check;

import java.lang.foreign.MemorySegment;

/** Memory of which each member of a fabric has a piece, under the check. Closing it concerns this rank alone. */
public final class CheckedMemory implements AutoCloseable {
    static final int UNCHECKED = -1;

    final String name;
    final MemorySegment segment;
    final LibraryRules rules;

    /** Whether the program may free it behind the library's back. */
    final boolean callersOwn;

    /** The number by which each member knows its piece. */
    final int[] numbers;

    private final Runnable onClose;

    CheckedMemory(
            String name, MemorySegment segment, LibraryRules rules, boolean callersOwn, int members, Runnable onClose) {
        this.name = name;
        this.segment = segment;
        this.rules = rules;
        this.callersOwn = callersOwn;
        this.numbers = new int[members];
        this.onClose = onClose;
    }

    /** Returns whether operations on a member's piece can be checked: its CPU must be able to store to it. */
    public boolean isChecked(int peer) {
        return numbers[peer] != UNCHECKED;
    }

    /** Returns the offset of a slice of this rank's piece. */
    public long offsetOf(MemorySegment slice) {
        return slice.address() - segment.address();
    }

    /** Returns a name that a member gives to no other memory. */
    public String nameOn(int peer) {
        return "memory " + numbers[peer];
    }

    @Override
    public void close() {
        onClose.run();
    }

    /** Returns some bytes by their addresses on this rank, as a report names them. */
    String bytes(long start, long end) {
        return range(start - segment.address(), end - start);
    }

    static String range(long offset, long bytes) {
        return bytes == 1 ? "byte " + offset : "bytes " + offset + " to " + (offset + bytes - 1);
    }
}
