package app;

import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import java.lang.foreign.MemorySegment;

public class Sum {
    public static void main(String[] args) {
        Shmem.launch(4, shmem -> {
            MemorySegment mine = shmem.malloc(Double.BYTES);
            shmem.putDouble(mine, 0, shmem.myPe() + 1, (shmem.myPe() + 1) % 4);
            shmem.barrierAll();

            double[] sum = new double[1];
            shmem.world().allReduce(MemorySegment.ofArray(sum), mine, DataType.DOUBLE, ReduceOp.SUM);
            System.out.println("sum " + sum[0]);
        });
    }
}
