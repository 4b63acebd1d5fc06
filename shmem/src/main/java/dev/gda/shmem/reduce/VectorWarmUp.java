package dev.gda.shmem.reduce;

import dev.gda.api.GdaException;
import dev.gda.api.os.Threads;
import dev.gda.api.os.VectorModule;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the Vector API out of one type and operation until it pays. Its loop is twice as fast as one over arrays once the
 * JIT has optimised it, and a thousand times slower before; getting there takes a third of a second of CPU. So it is run on
 * a thread of its own, only for a program that reduces a lot, and used only once it has been seen to win. Thread-safe.
 */
final class VectorWarmUp {
    /** A multiple of every processor's vector. */
    static final int GRAIN = 256;

    static final long BYTES_BEFORE = 1L << 30;

    /** Not a whole number of the loop's blocks, so that the JIT sees a short one too. */
    private static final int TRIAL_BYTES = (16 << 10) + GRAIN;

    /** Each pause is this much longer than the last, since a busy compiler may take seconds. */
    private static final long PAUSE_STEP_NANOS = TimeUnit.MICROSECONDS.toNanos(20);

    /** A JVM may have no optimising compiler, or a processor no vectors. These take 40 s. */
    private static final int MOST_TRIALS = 2000;

    private static final Map<List<?>, VectorWarmUp> ALL = new ConcurrentHashMap<>();

    private final DataType type;
    private final ReduceOp op;
    private volatile @Nullable Reducer ready;
    private boolean started;

    /** Racing threads may lose some of the count, which only delays the start. */
    private long reduced;

    private VectorWarmUp(DataType type, ReduceOp op) {
        this.type = type;
        this.op = op;
    }

    static VectorWarmUp of(DataType type, ReduceOp op) {
        VectorWarmUp fresh = new VectorWarmUp(type, op);
        VectorWarmUp known = ALL.putIfAbsent(List.of(type, op), fresh);
        return known != null ? known : fresh;
    }

    /** Returns the reducer for multiples of {@link #GRAIN}; or else counts the bytes that the caller will now reduce. */
    @Nullable
    Reducer ifReady(long bytes) {
        Reducer vectors = ready;
        if (vectors == null && !started) {
            reduced += bytes;
            if (reduced >= BYTES_BEFORE) {
                start();
            }
        }
        return vectors;
    }

    static boolean hasLanes(DataType type) {
        return type != DataType.FP16 && type != DataType.COMPLEX_FLOAT && type != DataType.COMPLEX_DOUBLE;
    }

    /** The JIT makes good code only where type and operation are constants, so each pair gets a hidden class. */
    static Reducer load(DataType type, ReduceOp op) {
        try {
            Class<?> made = ClassData.define(MethodHandles.lookup(), "VectorReducer", List.of(type, op));
            return made.asSubclass(Reducer.class).getDeclaredConstructor().newInstance();
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("Cannot load VectorReducer: " + e, e);
        }
    }

    private synchronized void start() {
        if (started) {
            return;
        }
        started = true;
        if (hasLanes(type) && VectorModule.isReadBy(VectorWarmUp.class)) {
            try {
                var _ = Threads.startDaemon("gda-vector-warm-up", this::train);
            } catch (GdaException noThread) {
                // The arrays go on doing the work.
            }
        }
    }

    private void train() {
        Reducer vectors = load(type, op);
        Reducer arrays = ArrayReducer.of(type, op);
        try (Arena confined = Arena.ofConfined()) {
            // The JIT must see both kinds of arena in each place, or the first of another kind would undo its work.
            MemorySegment[] kinds = {
                confined.allocate(TRIAL_BYTES, GRAIN), Arena.ofAuto().allocate(TRIAL_BYTES, GRAIN)
            };
            long toBeat = Long.MAX_VALUE;
            for (int trial = 0; trial < MOST_TRIALS; trial++) {
                toBeat = Math.min(toBeat, time(arrays, kinds[trial & 1]));
                if (time(vectors, kinds[trial & 1]) < toBeat) {
                    ready = vectors;
                    return;
                }
                LockSupport.parkNanos(trial * PAUSE_STEP_NANOS);
            }
        }
    }

    private static long time(Reducer reducer, MemorySegment data) {
        long start = System.nanoTime();
        reducer.combine(data, 0, data, 0, data, 0, TRIAL_BYTES);
        return System.nanoTime() - start;
    }
}
