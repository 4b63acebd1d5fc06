package dev.gda.spark;

import dev.gda.api.Settings;
import dev.gda.job.Rendezvous;
import dev.gda.job.UniqueId;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SymmetricLongs;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import scala.Function2;
import scala.collection.Iterator;
import scala.reflect.ClassTag;

/**
 * OpenSHMEM in a barrier stage. Each task is a PE that holds a slice of one histogram, and counts its numbers straight into
 * the others' slices with remote atomics: there is no shuffle.
 */
public final class BarrierHistogram {
    private BarrierHistogram() {}

    /** Counts the numbers by their remainder modulo {@code bins}. The cluster needs a free slot for each partition. */
    public static long[] of(JavaRDD<Long> numbers, int bins) {
        String driver = numbers.context().conf().get("spark.driver.host");
        Settings onDriversNetwork = Settings.builder().set("bind", driver).build();
        try (Rendezvous rendezvous = Rendezvous.open(numbers.getNumPartitions(), onDriversNetwork)) {
            List<long[]> slices = numbers.rdd()
                    .barrier()
                    .mapPartitionsWithIndex(new Count(rendezvous.uniqueId(), bins), false, ClassTag.apply(long[].class))
                    .toJavaRDD()
                    .collect();
            return slices.stream().flatMapToLong(Arrays::stream).limit(bins).toArray();
        }
    }

    private record Count(UniqueId id, int bins)
            implements Function2<Object, Iterator<Long>, Iterator<long[]>>, Serializable {
        @Override
        public Iterator<long[]> apply(Object partition, Iterator<Long> numbers) {
            int slice = Math.ceilDiv(bins, id.size());
            long[][] own = new long[1][];
            Shmem.run(id.settings((Integer) partition), shmem -> {
                SymmetricLongs counts = shmem.mallocLongs(slice);
                while (numbers.hasNext()) {
                    int bin = Math.floorMod(numbers.next(), bins);
                    counts.atomicAdd(bin / slice, bin % slice, 1);
                }
                shmem.barrierAll();
                own[0] = counts.toArray();
            });
            return Iterator.single(own[0]);
        }
    }
}
