import dev.gda.shmem.Compare;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SignalOp;
import dev.gda.shmem.SymmetricDoubles;
import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorSpecies;

/**
 * {@code Jacobi.java SIDE ROUNDS}: the solver of the examples, on a plate whose hot edge keeps changing. In a round each
 * PE relaxes its band of rows, puts its edge rows to its neighbours, and learns the largest change of all.
 */
public class Jacobi {
    private static final VectorSpecies<Double> LANES = DoubleVector.SPECIES_PREFERRED;

    private final Shmem shmem;
    private final int me, pes, side, rows, rowsAbove;
    private final SymmetricDoubles[] grids = new SymmetricDoubles[2];
    private final MemorySegment fromAbove, fromBelow;

    Jacobi(Shmem shmem, int side) {
        this.shmem = shmem;
        this.side = side;
        me = shmem.myPe();
        pes = shmem.nPes();
        rows = rowsOf(me);
        rowsAbove = rowsOf(me - 1);
        for (int i = 0; i < grids.length; i++) {
            grids[i] = shmem.mallocDoubles((side / pes + 3L) * side);
        }
        fromAbove = shmem.malloc(8);
        fromBelow = shmem.malloc(8);
    }

    public static void main(String[] args) {
        Shmem.run(shmem -> {
            Jacobi plate = new Jacobi(shmem, Integer.parseInt(args[0]));
            long rounds = Long.parseLong(args[1]), result = 0, start = System.nanoTime();
            for (long round = 0; round < rounds; round++) {
                result += plate.play(round);
            }
            Report.print(shmem, "jacobi", shmem.world().allReduce(result, ReduceOp.SUM), start);
        });
    }

    private int rowsOf(int pe) {
        return (int) (side * (pe + 1L) / pes - side * (long) pe / pes);
    }

    private long play(long round) {
        SymmetricDoubles from = grids[(int) round & 1], to = grids[(int) ~round & 1];
        if (me == 0) {
            from.slice(0, side).fill(100 + round % 64);
        }
        double change = relax(from.segment(), to.segment());
        exchange(to.segment(), round + 1);
        change = shmem.world().allReduce(change, ReduceOp.MAX);
        return Double.doubleToRawLongBits(change) + Double.doubleToRawLongBits(to.get(rows * side + side / 2));
    }

    /** The JIT does not vectorise a stencil by itself, since the grids might overlap. */
    private double relax(MemorySegment from, MemorySegment to) {
        DoubleVector change = DoubleVector.zero(LANES);
        long down = 8L * side, step = LANES.vectorByteSize();
        for (long row = down; row <= rows * down; row += down) {
            // A row's last vector may overlap the one before.
            for (long next = row + 8, last = row + down - 8 - step; next < last + step; next += step) {
                long at = Math.min(next, last);
                DoubleVector mean = load(from, at - 8)
                        .add(load(from, at + 8))
                        .add(load(from, at - down))
                        .add(load(from, at + down))
                        .mul(0.25);
                change = change.max(mean.sub(load(from, at)).abs());
                mean.intoMemorySegment(to, at, ByteOrder.nativeOrder());
            }
        }
        return change.reduceLanes(VectorOperators.MAX);
    }

    private static DoubleVector load(MemorySegment grid, long at) {
        return DoubleVector.fromMemorySegment(LANES, grid, at, ByteOrder.nativeOrder());
    }

    private void exchange(MemorySegment grid, long step) {
        if (me > 0) {
            shmem.putSignal(row(grid, rowsAbove + 1), row(grid, 1), fromBelow, step, SignalOp.SET, me - 1);
        }
        if (me < pes - 1) {
            shmem.putSignal(row(grid, 0), row(grid, rows), fromAbove, step, SignalOp.SET, me + 1);
            shmem.waitUntilSignal(fromBelow, 0, Compare.GE, step);
        }
        if (me > 0) {
            shmem.waitUntilSignal(fromAbove, 0, Compare.GE, step);
        }
    }

    private MemorySegment row(MemorySegment grid, long y) {
        return grid.asSlice(8 * y * side, 8L * side);
    }
}
