package dev.gda.shmem.collective;

import dev.gda.api.os.Memmove;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;

/** Copies elements that lie a stride apart. */
final class Strides {
    /** From here on, two buffers are little garbage beside the work. */
    private static final long MANY = 1024;

    private static final int LONGEST_IN_WORDS = 64;

    private Strides() {}

    static void copy(
            MemorySegment source,
            long from,
            long sourceStride,
            MemorySegment dest,
            long to,
            long destStride,
            int element,
            long count) {
        if (sourceStride == element && destStride == element) {
            Memmove.copyMany(source, from, dest, to, count * element);
        } else if (count >= MANY && element <= LONGEST_IN_WORDS && fitsBuffer(source) && fitsBuffer(dest)) {
            // Until the JIT has optimised them, buffers take a tenth of the time that segments do.
            ByteBuffer in = source.asByteBuffer();
            ByteBuffer out = dest.asByteBuffer();
            for (long i = 0; i < count; i++) {
                copy(in, (int) (from + i * sourceStride), out, (int) (to + i * destStride), element);
            }
        } else {
            for (long i = 0; i < count; i++) {
                Memmove.copyMany(source, from + i * sourceStride, dest, to + i * destStride, element);
            }
        }
    }

    private static boolean fitsBuffer(MemorySegment memory) {
        return memory.isNative() && memory.byteSize() < 1 << 30;
    }

    private static void copy(ByteBuffer in, int from, ByteBuffer out, int to, int bytes) {
        int done = 0;
        for (; done + Long.BYTES <= bytes; done += Long.BYTES) {
            out.putLong(to + done, in.getLong(from + done));
        }
        if (done + Integer.BYTES <= bytes) {
            out.putInt(to + done, in.getInt(from + done));
            done += Integer.BYTES;
        }
        for (; done < bytes; done++) {
            out.put(to + done, in.get(from + done));
        }
    }
}
