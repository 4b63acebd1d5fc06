package dev.gda.shm;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.os.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Has the kernel copy from a file or another process, which answers a bad address with an error. For one thread. */
final class KernelReader {
    private final MemorySegment pread = Libc.function("pread");
    private final MemorySegment readProcess = Libc.function("process_vm_readv");
    private final MemorySegment vectors = Arena.ofAuto().allocate(JAVA_LONG, 4);
    private final MemorySegment state = Libc.newCallState(Arena.ofAuto());

    /**
     * Returns {@code bytes}, or fewer if the source ends, or the negated errno.
     *
     * @param source a descriptor with {@code from} as the offset, or else a process id with it as the address
     */
    long read(boolean isFile, int source, long from, long to, long bytes) {
        long done = 0;
        while (done < bytes) {
            long step = isFile
                    ? Libc.invoke(pread, state, source, to + done, bytes - done, from + done, 0, 0)
                    : attach(source, from + done, to + done, bytes - done);
            if (step > 0) {
                done += step;
            } else if (step == 0) {
                break;
            } else if (Libc.errno(state) != Libc.EINTR) {
                return -Libc.errno(state);
            }
        }
        return done;
    }

    private long attach(int process, long from, long to, long bytes) {
        vectors.setAtIndex(JAVA_LONG, 0, to);
        vectors.setAtIndex(JAVA_LONG, 1, bytes);
        vectors.setAtIndex(JAVA_LONG, 2, from);
        vectors.setAtIndex(JAVA_LONG, 3, bytes);
        long local = vectors.address();
        return Libc.invoke(readProcess, state, process, local, 1, local + 2 * Long.BYTES, 1, 0);
    }
}
