import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SymmetricInts;
import dev.gda.shmem.SymmetricLongs;
import java.util.Arrays;

/**
 * {@code IntSort.java KEYS ROUNDS}: a bucket sort. In a round each PE draws its keys, claims room at their owners by
 * fetch-and-add, puts them there, and after a barrier sorts what it received by counting.
 */
public class IntSort {
    private final Shmem shmem;
    private final int me, pes, shift;
    private final int[] keys, outbox, ends, arrived, places, sorted;
    // Two of each take turns, so one barrier is enough for a round.
    private final SymmetricLongs[] counters = new SymmetricLongs[2];
    private final SymmetricInts[] inboxes = new SymmetricInts[2];
    private long state;

    IntSort(Shmem shmem, int size) {
        this.shmem = shmem;
        me = shmem.myPe();
        pes = shmem.nPes();
        shift = 31 - Integer.numberOfLeadingZeros(size);
        state = me + 1;
        keys = new int[size];
        outbox = new int[size];
        ends = new int[pes];
        places = new int[1 << shift];
        arrived = new int[size * pes];
        sorted = new int[size * pes];
        for (int i = 0; i < 2; i++) {
            counters[i] = shmem.mallocLongs(1);
            inboxes[i] = shmem.mallocInts(sorted.length);
        }
    }

    public static void main(String[] args) {
        Shmem.run(shmem -> {
            IntSort sort = new IntSort(shmem, Integer.parseInt(args[0]));
            long rounds = Long.parseLong(args[1]), result = 0, start = System.nanoTime();
            for (long round = 0; round < rounds; round++) {
                result += sort.play((int) round & 1);
            }
            Report.print(shmem, "int_sort", shmem.world().allReduce(result, ReduceOp.SUM), start);
        });
    }

    private long play(int turn) {
        drawAndBucket();
        exchange(counters[turn], inboxes[turn]);
        int received = (int) counters[turn].get(0);
        counters[turn].set(0, 0);
        inboxes[turn].get(me, 0, arrived, 0, received);
        return sort(received);
    }

    private void drawAndBucket() {
        long random = state;
        Arrays.fill(ends, 0);
        for (int i = 0; i < keys.length; i++) {
            random = Draws.next(random);
            keys[i] = Draws.below(random, pes << shift);
            ends[keys[i] >> shift]++;
        }
        state = random;
        startsFromCounts(ends);
        for (int key : keys) {
            outbox[ends[key >> shift]++] = key;
        }
    }

    private void exchange(SymmetricLongs counter, SymmetricInts inbox) {
        for (int i = 1; i <= pes; i++) {
            int to = (me + i) % pes, start = to > 0 ? ends[to - 1] : 0, count = ends[to] - start;
            inbox.putNbi(to, counter.atomicFetchAdd(to, 0, count), outbox, start, count);
        }
        shmem.barrierAll();
    }

    private long sort(int count) {
        int mask = places.length - 1;
        Arrays.fill(places, 0);
        for (int i = 0; i < count; i++) {
            places[arrived[i] & mask]++;
        }
        startsFromCounts(places);
        for (int i = 0; i < count; i++) {
            int key = arrived[i];
            sorted[places[key & mask]++] = key;
        }
        int sum = 0;
        for (int i = 0; i < count; i++) {
            sum += sorted[i] ^ i;
        }
        return Integer.toUnsignedLong(sum);
    }

    private static void startsFromCounts(int[] counts) {
        for (int i = 0, sum = 0; i < counts.length; i++) {
            int count = counts[i];
            counts[i] = sum;
            sum += count;
        }
    }
}
