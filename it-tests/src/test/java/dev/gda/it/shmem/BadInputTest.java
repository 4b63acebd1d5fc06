package dev.gda.it.shmem;

import static dev.gda.it.shmem.Data.assertSame;
import static dev.gda.it.shmem.Data.next;
import static dev.gda.it.shmem.Data.random;
import static dev.gda.it.shmem.Data.zeros;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Context;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SignalOp;
import dev.gda.shmem.Team;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

/** Each refusal names its cause, writes no byte and leaves the job usable. */
class BadInputTest {
    private static final MemorySegment ONES = zeros(64).fill((byte) 1);

    /** One use of each kind of operation on the 8 bytes at an offset. */
    private interface Access {
        void on(Context context, MemorySegment symmetric, long offset, int pe);
    }

    private static final List<Access> ATOMICS = List.of(
            (c, s, at, pe) -> c.atomicAddLong(s, at, 1, pe),
            (c, s, at, pe) -> c.atomicFetchLong(s, at, pe),
            (c, s, at, pe) -> c.atomicFetchUpdateLong(s, at, AtomicOp.OR, 1, pe),
            (c, s, at, pe) -> c.atomicCompareSwapLong(s, at, 0, 1, pe),
            (c, s, at, pe) -> c.atomicFetchUpdateLongNbi(zeros(8), 0, s, at, AtomicOp.ADD, 1, pe),
            (c, s, at, pe) -> c.atomicCompareSwapLongNbi(zeros(8), 0, s, at, 0, 1, pe),
            (c, s, at, pe) -> c.signal(s, at, 1, SignalOp.SET, pe),
            (c, s, at, pe) -> c.putSignal(s, 32, ONES, 0, 8, s, at, 1, SignalOp.ADD, pe));

    private static final List<Access> TRANSFERS = List.of(
            (c, s, at, pe) -> c.put(s, at, ONES, 0, 8, pe),
            (c, s, at, pe) -> c.putNbi(s, at, ONES, 0, 9, pe),
            (c, s, at, pe) -> c.get(zeros(8), 0, s, at, 8, pe),
            (c, s, at, pe) -> c.getNbi(zeros(8), 0, s, at, 8, pe),
            (c, s, at, pe) -> c.putLong(s, at, 1, pe),
            (c, s, at, pe) -> c.getLong(s, at, pe),
            (c, s, at, pe) -> c.putSignalNbi(s, at, ONES, 0, 8, s, 32, 1, SignalOp.SET, pe));

    @Setup.OnEachPath
    void everyOperationChecksItsRemoteSide(Setup setup) {
        untouched(setup, (shmem, block) -> {
            int pe = next(shmem);
            MemorySegment freed = shmem.malloc(64);
            shmem.free(freed);
            MemorySegment reused = shmem.malloc(64);
            MemorySegment foreign = Arena.ofAuto().allocate(64, 8);
            Context closed = shmem.createContext();
            closed.getLong(block, 0, pe);
            closed.close();
            Consumer<Access> check = access -> {
                refused(() -> access.on(shmem, block, 0, 2), "PE 2 is out of range");
                refused(() -> access.on(shmem, block, 0, -1), "PE -1 is out of range");
                refused(() -> access.on(shmem, foreign, 0, pe), "not symmetric");
                refused(() -> access.on(shmem, zeros(64), 0, pe), "not symmetric");
                ended(() -> access.on(shmem, freed, 0, pe), "freed");
                ended(() -> access.on(closed, block, 0, pe), "closed");
                for (long offset : new long[] {64, -8, Long.MAX_VALUE - 7, Long.MIN_VALUE}) {
                    outOfBounds(() -> access.on(shmem, block, offset, pe));
                }
                outOfBounds(() -> access.on(shmem, block.asSlice(0, 48), 48, pe));
            };
            TRANSFERS.forEach(check);
            ATOMICS.forEach(check);
            ATOMICS.forEach(access -> refused(() -> access.on(shmem, block, 4, pe), "Misaligned"));
            refused(() -> shmem.atomicUpdateInt(block.asSlice(2), 0, AtomicOp.ADD, 1, pe), "Misaligned");
            refused(() -> shmem.waitUntilLong(block, 4, Compare.EQ, 0), "Misaligned");
            refused(() -> shmem.putSignal(block, 0, ONES, 0, 9, block, 8, 1, SignalOp.SET, pe), "overlaps");
            refused(() -> shmem.quiet(2), "out of range");
            refused(() -> shmem.putStrided(block, 4, ONES, 8, 8, 2, pe), "stride");
            outOfBounds(() -> shmem.putStrided(block, 32, ONES, 8, 8, 3, pe));
            outOfBounds(() -> shmem.putStrided(block, 1L << 62, ONES, 8, 8, 5, pe));
            shmem.barrierAll();
            assertSame(reused, zeros(64), "the freed block's successor");
        });
    }

    @Setup.OnEachPath
    void everyTransferChecksItsLocalSide(Setup setup) {
        untouched(setup, (shmem, block) -> {
            int pe = next(shmem);
            Arena arena = Arena.ofConfined();
            MemorySegment gone = arena.allocate(64).fill((byte) 1);
            arena.close();
            outOfBounds(() -> shmem.put(block, 0, ONES, 60, 8, pe));
            outOfBounds(() -> shmem.put(block, 0, ONES, 0, -1, pe));
            outOfBounds(() -> shmem.put(block, random(1, 65), pe));
            outOfBounds(() -> shmem.getNbi(zeros(63), block, pe));
            outOfBounds(() -> shmem.putSignal(block, 8, ONES, 60, 8, block, 0, 1, SignalOp.SET, pe));
            outOfBounds(() -> shmem.putStrided(block, 8, ONES, 32, 8, 3, pe));
            outOfBounds(() -> shmem.atomicFetchUpdateLongNbi(zeros(7), 0, block, 0, AtomicOp.ADD, 1, pe));
            ended(() -> shmem.putNbi(block, gone, pe), "closed");
            ended(() -> shmem.getNbi(gone, block, pe), "closed");
            refused(() -> shmem.get(zeros(64).asReadOnly(), block, pe), "read-only");
        });
    }

    @Setup.OnEachPath
    void theHeapChecksItsArguments(Setup setup) {
        untouched(setup, (shmem, block) -> {
            refused(() -> shmem.malloc(-1), "negative");
            refused(() -> shmem.malloc(8, 3), "power of two");
            refused(() -> shmem.free(block.asSlice(8)), "slice");
            refused(() -> shmem.free(block.asSlice(0, 8)), "slice");
            refused(() -> shmem.free(ONES), "not symmetric");
            MemorySegment twice = shmem.malloc(8);
            shmem.free(twice);
            ended(() -> shmem.free(twice), "freed");
        });
    }

    @Setup.OnEachPath
    void aBadCollectiveSendsNothing(Setup setup) {
        untouched(setup, (shmem, block) -> {
            Team world = shmem.world();
            Team destroyed = world.splitStrided(0, 1, 2);
            Context ofDestroyed = destroyed.createContext();
            destroyed.close();
            // Were anything sent, the other PE's next collective would see a mismatch.
            if (shmem.myPe() == 0) {
                for (int[] split : new int[][] {{0, 1, 3}, {2, 1, 1}, {-1, 1, 1}, {0, 0, 2}, {0, -1, 2}, {0, 1, 0}}) {
                    refused(() -> world.splitStrided(split[0], split[1], split[2]), "Invalid split");
                }
                refused(() -> world.split2d(0), "Invalid split");
                refused(() -> world.broadcast(block, ONES, 2), "out of range");
                refused(
                        () -> shmem.shared().allGather(zeros(8), ONES),
                        64 * shmem.shared().nPes() + " bytes");
                refused(() -> world.allReduce(block, ONES, DataType.FLOAT, ReduceOp.XOR), "for integers");
                refused(() -> world.allReduce(block, ONES, DataType.COMPLEX_FLOAT, ReduceOp.MAX), "SUM and PROD");
                refused(() -> world.allReduce(zeros(6), zeros(6), DataType.INT, ReduceOp.SUM), "whole number");
                refused(() -> world.allReduce(block, zeros(8), DataType.INT, ReduceOp.SUM), "pass slices");
                refused(() -> world.allGather(block, ONES), "128 bytes");
                refused(() -> world.allToAll(zeros(3), zeros(3)), "evenly");
                refused(() -> world.allToAll(block, new long[1], ONES, new long[2]), "one size for each");
                refused(() -> world.allToAll(zeros(8).asReadOnly(), zeros(8)), "read-only");
                outOfBounds(() -> world.allToAll(block, new long[2], ONES, new long[] {60, 5}));
                outOfBounds(() -> world.allToAllStrided(block, 32, ONES, 8, 8, 2));
                for (MemorySegment both : List.of(block, zeros(64))) {
                    MemorySegment low = both.asSlice(0, 32);
                    MemorySegment high = both.asSlice(8, 32);
                    refused(() -> world.inclusiveScan(low, high, DataType.INT, ReduceOp.SUM), "overlap");
                    refused(() -> world.allToAll(high, low), "overlap");
                    refused(() -> world.allGather(both, high), "overlap");
                    refused(() -> world.collect(both, low), "overlap");
                }
                ended(destroyed::sync, "destroyed");
                ended(destroyed::createContext, "destroyed");
                ended(() -> ofDestroyed.putLong(block, 0, 1, 1), "closed");
            }
            refused(() -> world.collect(block.asSlice(0, 8 + 8L * shmem.myPe()), ONES.asSlice(0, 8)), "holds only 8");
            refused(() -> world.allToAll(block, new long[2], ONES, new long[] {0, 33}), "2 bytes more");
        });
    }

    @Test
    void anArrayMustBeOfTheCallsTypeOrRaw() {
        untouched(Setup.SHM, (shmem, block) -> {
            Team world = shmem.world();
            MemorySegment doubles = MemorySegment.ofArray(new double[8]);
            MemorySegment longs = MemorySegment.ofArray(new long[8]);
            MemorySegment ints = MemorySegment.ofArray(new int[16]);
            refused(() -> world.allReduce(block, doubles, DataType.LONG, ReduceOp.SUM), "source wraps a double[]");
            refused(() -> world.allReduce(block, longs.asReadOnly(), DataType.INT, ReduceOp.MAX), "pass int[]");
            refused(() -> world.inclusiveScan(ints, ONES, DataType.FLOAT, ReduceOp.SUM), "dest wraps");
            refused(() -> world.exclusiveScan(ints, ints, DataType.BF16, ReduceOp.SUM), "BF16");
            refused(() -> shmem.atomicFetchUpdateLongNbi(ints, 0, block, 0, AtomicOp.ADD, 1, 0), "result wraps");
            refused(() -> shmem.atomicCompareSwapIntNbi(longs, 0, block, 0, 0, 1, 0), "result wraps");
            refused(() -> shmem.waitSet(longs, DataType.INT, Compare.EQ, 0), "not symmetric");

            world.allReduce(
                    MemorySegment.ofArray(new short[32]),
                    MemorySegment.ofArray(new char[32]),
                    DataType.FP16,
                    ReduceOp.SUM);
            world.allReduce(doubles, zeros(64), DataType.COMPLEX_DOUBLE, ReduceOp.SUM);
            world.allReduce(longs, doubles, DataType.INT, ReduceOp.XOR);
            shmem.atomicFetchUpdateLongNbi(doubles, 0, block, 0, AtomicOp.ADD, 0, 0);
        });
    }

    @Setup.OnEachPath
    void noBytesNeedNoMemory(Setup setup) {
        untouched(setup, (shmem, block) -> {
            MemorySegment none = MemorySegment.NULL;
            MemorySegment signal = shmem.malloc(8);
            int pe = next(shmem);
            shmem.put(none, none, pe);
            shmem.putNbi(block, none, pe);
            shmem.get(none, none, pe);
            shmem.getNbi(block, none, pe);
            shmem.putStrided(none, 8, none, 8, 8, 0, pe);
            shmem.getStrided(none, 8, none, 8, 0, 5, pe);
            shmem.putSignal(none, none, signal, 1, SignalOp.ADD, pe);
            shmem.putSignalNbi(none, none, signal, 1, SignalOp.ADD, pe);
            shmem.waitUntilSignal(signal, 0, Compare.EQ, 2);
            shmem.register(none).close();
            Team world = shmem.world();
            world.broadcast(none, none, 1);
            world.allGather(none, none);
            world.collect(none, none);
            world.allToAll(none, none);
            world.allToAll(none, new long[2], none, new long[2]);
            world.allToAllStrided(none, 8, none, 8, 8, 0);
            world.allReduce(none, none, DataType.INT, ReduceOp.SUM);
            world.exclusiveScan(none, none, DataType.INT, ReduceOp.SUM);
            try (Gin gin = Gin.open(shmem.job().world())) {
                Window empty = gin.register(none);
                GinContext context = gin.createContext();
                context.get(pe, empty, 0, empty, 0, 0);
                context.put(pe, empty, 0, empty, 0, 0, 0);
                context.waitSignal(0, 1);
            }
            refused(() -> shmem.put(none, 0, ONES, 0, 1, pe), "not symmetric");
            refused(() -> shmem.put(none, none, 2), "out of range");
        });
    }

    @Setup.OnEachPath
    void nothingWorksAfterClose(Setup setup) {
        AtomicReferenceArray<Object> kept = new AtomicReferenceArray<>(3);
        setup.launch(2, shmem -> {
            MemorySegment block = shmem.malloc(64);
            shmem.putLong(block, 0, 1, next(shmem));
            if (shmem.myPe() == 0) {
                kept.set(0, shmem);
                kept.set(1, block);
                kept.set(2, shmem.createContext());
            }
        });
        Shmem shmem = (Shmem) kept.get(0);
        MemorySegment block = (MemorySegment) kept.get(1);
        for (Context context : List.of(shmem, (Context) kept.get(2))) {
            TRANSFERS.forEach(access -> ended(() -> access.on(context, block, 0, 1), "closed"));
            ATOMICS.forEach(access -> ended(() -> access.on(context, block, 0, 1), "closed"));
            ended(context::quiet, "closed");
            context.close();
        }
        ended(() -> block.fill((byte) 1), "closed");
        ended(() -> shmem.malloc(8), "closed");
        ended(shmem::barrierAll, "closed");
        ended(shmem::createContext, "closed");
        ended(shmem::retain, "closed");
    }

    private static void untouched(Setup setup, BiConsumer<Shmem, MemorySegment> attempts) {
        setup.launch(2, shmem -> {
            MemorySegment block = shmem.malloc(64);
            MemorySegment after = shmem.malloc(64);
            attempts.accept(shmem, block);
            shmem.barrierAll();
            assertSame(block, zeros(64), "the block");
            assertSame(after, zeros(64), "the block behind it");
        });
    }

    private static void refused(ThrowingCallable call, String words) {
        assertThatThrownBy(call).isInstanceOf(IllegalArgumentException.class).hasMessageContaining(words);
    }

    private static void ended(ThrowingCallable call, String words) {
        assertThatThrownBy(call).isInstanceOf(IllegalStateException.class).hasMessageContaining(words);
    }

    private static void outOfBounds(ThrowingCallable call) {
        assertThatThrownBy(call).isInstanceOf(IndexOutOfBoundsException.class);
    }
}
