package dev.gda.shmem.reduce;

import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Takes the fastest way that is ready for each call. All of them give the same bits. One thread at a time. */
final class TieredReducer implements Reducer {
    /** Up to here, copying to arrays costs more than it saves. */
    private static final long FEW_BYTES = 32;

    private final DataType type;
    private final ReduceOp op;
    private final @Nullable WordReducer words;
    private @Nullable ArrayReducer arrays;
    private @Nullable VectorWarmUp warmUp;

    TieredReducer(DataType type, ReduceOp op) {
        this.type = type;
        this.op = op;
        this.words = WordReducer.takes(type) ? new WordReducer(type, op) : null;
    }

    @Override
    public void combine(
            MemorySegment dest,
            long destOffset,
            MemorySegment a,
            long aOffset,
            MemorySegment b,
            long bOffset,
            long bytes) {
        if (words != null && bytes <= FEW_BYTES) {
            words.combine(dest, destOffset, a, aOffset, b, bOffset, bytes);
            return;
        }
        if (arrays == null || warmUp == null) {
            arrays = ArrayReducer.of(type, op);
            warmUp = VectorWarmUp.of(type, op);
        }
        long whole = bytes & -VectorWarmUp.GRAIN;
        Reducer vectors = whole > 0 && isPlain(dest) && isPlain(a) && isPlain(b) ? warmUp.ifReady(whole) : null;
        long done = 0;
        if (vectors != null) {
            vectors.combine(dest, destOffset, a, aOffset, b, bOffset, whole);
            done = whole;
        }
        arrays.combine(dest, destOffset + done, a, aOffset + done, b, bOffset + done, bytes - done);
    }

    /** Another class of segment would throw the vector loop back into the interpreter. */
    private static boolean isPlain(MemorySegment memory) {
        return memory.isNative() && !memory.isMapped();
    }
}
