import dev.gda.shmem.Compare;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SignalOp;
import dev.gda.shmem.SymmetricDoubles;
import java.lang.foreign.MemorySegment;

/**
 * Heat spreading from one edge of a square plate: {@code ./gda run -n 4 examples/Jacobi.java [SIDE [STEPS]]}.
 *
 * <p>Each PE owns a band of rows. After each step it puts its edge rows into its neighbours' halos with a signal, so it
 * waits only for those two and never for a barrier. At the end each PE compares its band with a serial run, bit for bit.
 */
public class Jacobi {
    public static void main(String[] args) {
        int side = args.length > 0 ? Integer.parseInt(args[0]) : 512;
        int steps = args.length > 1 ? Integer.parseInt(args[1]) : 500;
        Shmem.run(shmem -> {
            int me = shmem.myPe(), n = shmem.nPes();
            if (side < n) {
                throw new IllegalArgumentException(n + " PEs need a side of at least " + n + ", not " + side);
            }
            int first = firstRow(me, n, side), rows = firstRow(me + 1, n, side) - first;

            // Row 0 and row rows + 1 are halos. The two grids take turns, so a halo is never written while it is read.
            SymmetricDoubles[] grids = grids(shmem, Math.ceilDiv(side, n), side, me == 0);
            MemorySegment fromAbove = shmem.malloc(8), fromBelow = shmem.malloc(8);

            double change = 0;
            for (int step = 1; step <= steps; step++) {
                SymmetricDoubles next = grids[step % 2];
                change = relax(grids[(step - 1) % 2], next, rows, side);
                if (me > 0) {
                    MemorySegment halo = row(next, first - firstRow(me - 1, n, side) + 1, side);
                    shmem.putSignal(halo, row(next, 1, side), fromBelow, step, SignalOp.SET, me - 1);
                }
                if (me < n - 1) {
                    shmem.putSignal(row(next, 0, side), row(next, rows, side), fromAbove, step, SignalOp.SET, me + 1);
                    shmem.waitUntilSignal(fromBelow, 0, Compare.GE, step);
                }
                if (me > 0) {
                    shmem.waitUntilSignal(fromAbove, 0, Compare.GE, step);
                }
            }

            SymmetricDoubles[] serial = grids(shmem, side, side, true);
            for (int step = 1; step <= steps; step++) {
                relax(serial[(step - 1) % 2], serial[step % 2], side, side);
            }
            for (int y = 1; y <= rows; y++) {
                if (row(grids[steps % 2], y, side).mismatch(row(serial[steps % 2], first + y, side)) >= 0) {
                    throw new IllegalStateException("The rows of PE " + me + " differ from the serial result");
                }
            }
            change = shmem.world().allReduce(change, ReduceOp.MAX);
            if (me == 0) {
                System.out.printf("%d steps on %d PEs equal the serial result; last change %.6f%n", steps, n, change);
            }
        });
    }

    private static int firstRow(int pe, int pes, int side) {
        return (int) ((long) side * pe / pes);
    }

    private static SymmetricDoubles[] grids(Shmem shmem, int rows, int side, boolean hotTop) {
        SymmetricDoubles[] grids = {shmem.mallocDoubles((rows + 2L) * side), shmem.mallocDoubles((rows + 2L) * side)};
        for (int i = 0; hotTop && i < grids.length; i++) {
            grids[i].slice(0, side).fill(100);
        }
        return grids;
    }

    private static MemorySegment row(SymmetricDoubles grid, long y, int side) {
        return grid.segment(y * side, side);
    }

    /** Sets each inner cell to the mean of its four neighbours, and returns the largest change. */
    private static double relax(SymmetricDoubles from, SymmetricDoubles to, int rows, int side) {
        double change = 0;
        for (long y = 1; y <= rows; y++) {
            for (long at = y * side + 1; at < (y + 1) * side - 1; at++) {
                double mean = (from.get(at - 1) + from.get(at + 1) + from.get(at - side) + from.get(at + side)) / 4;
                change = Math.max(change, Math.abs(mean - from.get(at)));
                to.set(at, mean);
            }
        }
        return change;
    }
}
