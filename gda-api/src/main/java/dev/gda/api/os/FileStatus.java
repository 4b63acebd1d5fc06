package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.TimeUnit;

/** What {@code statx} says of an open file. Each answer is -1 if it says nothing. Only {@link #sizeOnce} allocates. */
public final class FileStatus {
    private static final int AT_EMPTY_PATH_AND_DONT_SYNC = 0x5000;
    private static final int WANT_TYPE = 0x1;
    private static final int WANT_MODIFIED = 0x40;
    private static final int WANT_INODE = 0x100;
    private static final int WANT_SIZE = 0x200;
    private static final int WANT_BLOCKS = 0x400;
    private static final int MODE = 28;
    private static final int INODE = 32;
    private static final int SIZE = 40;
    private static final int BLOCKS = 48;
    private static final int MODIFIED = 112;
    private static final int STATX_BYTES = 256;
    private static final int TYPE_MASK = 0xf000;
    private static final int REGULAR = 0x8000;
    private static final int BLOCK_BYTES = 512;

    private static final MemorySegment STATX = Libc.function("statx");

    /** The structure, and behind it an empty path. */
    private static final ThreadLocal<MemorySegment> SCRATCH =
            ThreadLocal.withInitial(() -> Arena.ofAuto().allocate(STATX_BYTES + 1, Long.BYTES));

    private FileStatus() {}

    public static long size(int descriptor) {
        return field(descriptor, WANT_SIZE, SIZE);
    }

    /** As {@link #size}, for set-up. It needs no downcall of its own, which every start would have to link. */
    public static long sizeOnce(int descriptor) {
        MemorySegment status = SCRATCH.get();
        long at = status.address();
        int result = Libc.call("statx", descriptor, at + STATX_BYTES, AT_EMPTY_PATH_AND_DONT_SYNC, WANT_SIZE, at);
        return result == 0 ? status.get(JAVA_LONG, SIZE) : -1;
    }

    static long inode(int descriptor) {
        return field(descriptor, WANT_INODE, INODE);
    }

    static long modifiedNanos(int descriptor) {
        long seconds = field(descriptor, WANT_MODIFIED, MODIFIED);
        return seconds == -1
                ? -1
                : TimeUnit.SECONDS.toNanos(seconds) + SCRATCH.get().get(JAVA_INT, MODIFIED + Long.BYTES);
    }

    static long residentBytes(int descriptor) {
        return Math.max(0, field(descriptor, WANT_BLOCKS, BLOCKS)) * BLOCK_BYTES;
    }

    static boolean isRegular(int descriptor) {
        return field(descriptor, WANT_TYPE, SIZE) >= 0 && (SCRATCH.get().get(JAVA_SHORT, MODE) & TYPE_MASK) == REGULAR;
    }

    private static long field(int descriptor, int wanted, int offset) {
        MemorySegment status = SCRATCH.get();
        long at = status.address();
        long result = Libc.invokeHolding(
                status, STATX, descriptor, at + STATX_BYTES, AT_EMPTY_PATH_AND_DONT_SYNC, wanted, at, 0);
        return (int) result == 0 ? status.get(JAVA_LONG, offset) : -1;
    }
}
