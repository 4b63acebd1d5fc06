import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SymmetricLongs;
import java.util.SplittableRandom;

/**
 * Random-access updates of a table that is spread over all PEs:
 * {@code ./gda run -n 4 examples/Gups.java [WORDS_PER_PE [UPDATES_PER_PE]]}.
 *
 * <p>Each update is an atomic XOR, so none may be lost. To check that, each PE replays all PEs' updates on a private
 * copy of its own part.
 */
public class Gups {
    public static void main(String[] args) {
        int words = args.length > 0 ? Integer.parseInt(args[0]) : 1 << 20;
        long updates = args.length > 1 ? Long.parseLong(args[1]) : 4L * words;
        Shmem.run(shmem -> {
            int me = shmem.myPe(), n = shmem.nPes();
            SymmetricLongs table = shmem.mallocLongs(words);

            long start = System.nanoTime();
            SplittableRandom random = new SplittableRandom(me);
            for (long i = 0; i < updates; i++) {
                long index = random.nextLong((long) n * words);
                table.atomicUpdate((int) (index / words), index % words, AtomicOp.XOR, random.nextLong());
            }
            shmem.barrierAll();
            long nanos = System.nanoTime() - start;

            long[] expected = new long[words];
            for (int pe = 0; pe < n; pe++) {
                SplittableRandom replay = new SplittableRandom(pe);
                for (long i = 0; i < updates; i++) {
                    long index = replay.nextLong((long) n * words), value = replay.nextLong();
                    expected[(int) (index % words)] ^= index / words == me ? value : 0;
                }
            }
            for (int i = 0; i < words; i++) {
                if (table.get(i) != expected[i]) {
                    throw new IllegalStateException("Word " + i + " of PE " + me + " is wrong");
                }
            }
            shmem.barrierAll();
            if (me == 0) {
                System.out.printf(
                        "%d updates, all correct, at %.4f GUP/s%n", n * updates, (double) n * updates / nanos);
            }
        });
    }
}
