import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;

import dev.gda.shmem.Compare;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SignalOp;
import java.lang.foreign.MemorySegment;

/**
 * Heat spreading from one edge of a square plate: {@code ./gda run -n 4 examples/Jacobi.java [SIDE [STEPS]]}.
 *
 * <p>Each PE owns a band of rows. After each step it puts its edge rows into its neighbours' halos with a signal, so it
 * waits only for those two and never for a barrier. At the end each PE compares its band with a serial run, bit for bit.
 */
public class Jacobi {
    private static final long FROM_ABOVE = 0;
    private static final long FROM_BELOW = 8;

    public static void main(String[] args) {
        int side = args.length > 0 ? Integer.parseInt(args[0]) : 512;
        int steps = args.length > 1 ? Integer.parseInt(args[1]) : 500;
        Shmem.run(shmem -> {
            int me = shmem.myPe(), n = shmem.nPes();
            if (side < n) {
                throw new IllegalArgumentException(n + " PEs need a side of at least " + n + ", not " + side);
            }
            int first = firstRow(me, n, side), rows = firstRow(me + 1, n, side) - first;
            long row = 8L * side;

            // Row 0 and row rows + 1 are halos. The two grids take turns, so a halo is never written while it is read.
            long bytes = (Math.ceilDiv(side, n) + 2) * row;
            MemorySegment[] grids = {shmem.malloc(bytes), shmem.malloc(bytes)};
            MemorySegment signals = shmem.malloc(16);
            if (me == 0) {
                heatTopEdge(grids, side);
            }

            double[] change = {0};
            for (int step = 1; step <= steps; step++) {
                MemorySegment next = grids[step % 2];
                change[0] = relax(grids[(step - 1) % 2], next, rows, side);
                if (me > 0) {
                    long halo = (first - firstRow(me - 1, n, side) + 1) * row;
                    shmem.putSignal(next, halo, next, row, row, signals, FROM_BELOW, step, SignalOp.SET, me - 1);
                }
                if (me < n - 1) {
                    shmem.putSignal(next, 0, next, rows * row, row, signals, FROM_ABOVE, step, SignalOp.SET, me + 1);
                    shmem.waitUntilSignal(signals, FROM_BELOW, Compare.GE, step);
                }
                if (me > 0) {
                    shmem.waitUntilSignal(signals, FROM_ABOVE, Compare.GE, step);
                }
            }

            MemorySegment expected = serial(side, steps).asSlice((first + 1) * row, rows * row);
            if (grids[steps % 2].asSlice(row, rows * row).mismatch(expected) >= 0) {
                throw new IllegalStateException("The rows of PE " + me + " differ from the serial result");
            }
            MemorySegment largest = MemorySegment.ofArray(change);
            shmem.world().allReduce(largest, largest, DataType.DOUBLE, ReduceOp.MAX);
            if (me == 0) {
                System.out.printf(
                        "%d steps on %d PEs equal the serial result; last change %.6f%n", steps, n, change[0]);
            }
        });
    }

    private static int firstRow(int pe, int pes, int side) {
        return (int) ((long) side * pe / pes);
    }

    private static void heatTopEdge(MemorySegment[] grids, int side) {
        for (MemorySegment grid : grids) {
            for (int x = 0; x < side; x++) {
                grid.setAtIndex(JAVA_DOUBLE, x, 100);
            }
        }
    }

    /** Sets each inner cell to the mean of its four neighbours, and returns the largest change. */
    private static double relax(MemorySegment from, MemorySegment to, int rows, int side) {
        double change = 0;
        for (long y = 1; y <= rows; y++) {
            for (long at = y * side + 1; at < (y + 1) * side - 1; at++) {
                double across = from.getAtIndex(JAVA_DOUBLE, at - 1) + from.getAtIndex(JAVA_DOUBLE, at + 1);
                double down = from.getAtIndex(JAVA_DOUBLE, at - side) + from.getAtIndex(JAVA_DOUBLE, at + side);
                double mean = (across + down) / 4;
                change = Math.max(change, Math.abs(mean - from.getAtIndex(JAVA_DOUBLE, at)));
                to.setAtIndex(JAVA_DOUBLE, at, mean);
            }
        }
        return change;
    }

    private static MemorySegment serial(int side, int steps) {
        int cells = Math.multiplyExact(side, side + 2);
        MemorySegment[] grids = {MemorySegment.ofArray(new double[cells]), MemorySegment.ofArray(new double[cells])};
        heatTopEdge(grids, side);
        for (int step = 1; step <= steps; step++) {
            relax(grids[(step - 1) % 2], grids[step % 2], side, side);
        }
        return grids[steps % 2];
    }
}
