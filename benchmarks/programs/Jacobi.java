import dev.gda.shmem.Compare;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SignalOp;
import dev.gda.shmem.SymmetricDoubles;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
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
    private final int me, pes, side, rows;
    // Row 0 and row rows + 1 of a grid are halos. They arrive in symmetric memory, which a round's allreduce frees.
    private final double[][] grids;
    private final SymmetricDoubles upperHalo, lowerHalo;
    private final MemorySegment fromAbove, fromBelow;

    Jacobi(Shmem shmem, int side) {
        this.shmem = shmem;
        this.side = side;
        me = shmem.myPe();
        pes = shmem.nPes();
        rows = (int) (side * (me + 1L) / pes - side * (long) me / pes);
        grids = new double[2][(rows + 2) * side];
        upperHalo = shmem.mallocDoubles(side);
        lowerHalo = shmem.mallocDoubles(side);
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

    private long play(long round) {
        double[] from = grids[(int) round & 1], to = grids[(int) ~round & 1];
        if (me == 0) {
            Arrays.fill(from, 0, side, 100 + round % 64);
        }
        double change = relax(from, to);
        exchange(to, round + 1);
        change = shmem.world().allReduce(change, ReduceOp.MAX);
        return Double.doubleToRawLongBits(change) + Double.doubleToRawLongBits(to[rows * side + side / 2]);
    }

    /** The JIT does not vectorise a stencil by itself, since the grids might overlap. */
    private double relax(double[] from, double[] to) {
        DoubleVector change = DoubleVector.zero(LANES);
        int step = LANES.length();
        for (int row = side; row <= rows * side; row += side) {
            // A row's last vector may overlap the one before.
            for (int next = row + 1, last = row + side - 1 - step; next < last + step; next += step) {
                int at = Math.min(next, last);
                DoubleVector mean = load(from, at - 1)
                        .add(load(from, at + 1))
                        .add(load(from, at - side))
                        .add(load(from, at + side))
                        .mul(0.25);
                DoubleVector difference = mean.sub(load(from, at)).abs();
                // As in C. Java's max of doubles takes more instructions, for NaNs.
                change = change.blend(difference, change.lt(difference));
                mean.intoArray(to, at);
            }
        }
        return change.reduceLanes(VectorOperators.MAX);
    }

    private static DoubleVector load(double[] grid, int at) {
        return DoubleVector.fromArray(LANES, grid, at);
    }

    private void exchange(double[] grid, long step) {
        if (me > 0) {
            shmem.putSignal(lowerHalo.segment(), row(grid, 1), fromBelow, step, SignalOp.SET, me - 1);
        }
        if (me < pes - 1) {
            shmem.putSignal(upperHalo.segment(), row(grid, rows), fromAbove, step, SignalOp.SET, me + 1);
            shmem.waitUntilSignal(fromBelow, 0, Compare.GE, step);
            lowerHalo.get(me, 0, grid, (rows + 1) * side, side);
        }
        if (me > 0) {
            shmem.waitUntilSignal(fromAbove, 0, Compare.GE, step);
            upperHalo.get(me, 0, grid, 0, side);
        }
    }

    private MemorySegment row(double[] grid, long y) {
        return MemorySegment.ofArray(grid).asSlice(8 * y * side, 8L * side);
    }
}
