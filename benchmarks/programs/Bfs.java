import dev.gda.shmem.Compare;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SymmetricInts;
import dev.gda.shmem.SymmetricLongs;
import java.util.Arrays;

/**
 * {@code Bfs.java VERTICES ROUNDS}: breadth-first searches of a random graph, of which each PE has so many vertices. A round
 * searches from one root. For each level the PEs put the frontier's edges to their owners, and count what is new.
 */
public class Bfs {
    private static final int DEGREE = 8, OWNER_SHIFT = 20, LINE_LONGS = 8;

    private final Shmem shmem;
    private final int me, pes;
    private final int[] edges, frontier, outbox, arrived, ends;
    private final boolean[] seen;
    // Each sender has a slot, and a notice of the level's stamp plus its count. A level's allreduce frees both.
    private final SymmetricInts inbox;
    private final SymmetricLongs notices;
    private long stamp;

    Bfs(Shmem shmem, int size) {
        this.shmem = shmem;
        me = shmem.myPe();
        pes = shmem.nPes();
        edges = new int[size * DEGREE];
        outbox = new int[size * DEGREE];
        arrived = new int[size * DEGREE];
        frontier = new int[size];
        seen = new boolean[size];
        ends = new int[pes];
        inbox = shmem.mallocInts((long) pes * outbox.length);
        notices = shmem.mallocLongs((long) pes * LINE_LONGS);
        long random = me + 1;
        for (int i = 0; i < edges.length; i++) {
            random = Draws.next(random);
            int target = Draws.below(random, size * pes);
            edges[i] = target / size << OWNER_SHIFT | target % size;
        }
    }

    public static void main(String[] args) {
        Shmem.run(shmem -> {
            Bfs graph = new Bfs(shmem, Integer.parseInt(args[0]));
            long rounds = Long.parseLong(args[1]), result = 0, start = System.nanoTime();
            for (long round = 0; round < rounds; round++) {
                result += graph.search(round);
            }
            Report.print(shmem, "bfs", shmem.world().allReduce(result, ReduceOp.SUM), start);
        });
    }

    private long search(long round) {
        long result = 0;
        int found = 0;
        Arrays.fill(seen, false);
        if (round % pes == me) {
            frontier[found++] = (int) (round / pes % seen.length);
            seen[frontier[0]] = true;
        }
        for (long depth = 1, foundByAll = 1; foundByAll > 0; depth++) {
            bucket(found);
            send();
            found = 0;
            for (int pe = 0; pe < pes; pe++) {
                found = visit((long) pe * outbox.length, awaitCount(pe), found);
            }
            result += depth * sumOfFrontier(found);
            foundByAll = shmem.world().allReduce((long) found, ReduceOp.SUM);
        }
        return result;
    }

    private void bucket(int found) {
        Arrays.fill(ends, 0);
        for (int i = 0; i < found; i++) {
            for (int k = 0; k < DEGREE; k++) {
                ends[edges[frontier[i] * DEGREE + k] >> OWNER_SHIFT]++;
            }
        }
        for (int pe = 0, sum = 0; pe < pes; pe++) {
            int count = ends[pe];
            ends[pe] = sum;
            sum += count;
        }
        for (int i = 0; i < found; i++) {
            for (int k = 0; k < DEGREE; k++) {
                int edge = edges[frontier[i] * DEGREE + k];
                outbox[ends[edge >> OWNER_SHIFT]++] = edge & ((1 << OWNER_SHIFT) - 1);
            }
        }
    }

    private void send() {
        stamp += 1L << 32;
        for (int pe = 0, start = 0; pe < pes; start = ends[pe++]) {
            if (ends[pe] > start) {
                inbox.putNbi(pe, (long) me * outbox.length, outbox, start, ends[pe] - start);
            }
        }
        shmem.fence();
        for (int pe = 0, start = 0; pe < pes; start = ends[pe++]) {
            notices.set(pe, me * LINE_LONGS, stamp + ends[pe] - start);
        }
    }

    private int awaitCount(int pe) {
        return (int) (notices.waitUntil(pe * LINE_LONGS, Compare.GE, stamp) - stamp);
    }

    private long sumOfFrontier(int found) {
        long sum = 0;
        for (int i = 0; i < found; i++) {
            sum += frontier[i] + 1;
        }
        return sum;
    }

    /** Adds what is new in a slot to the frontier, and returns the frontier's size. */
    private int visit(long slot, int count, int found) {
        inbox.get(me, slot, arrived, 0, count);
        for (int i = 0; i < count; i++) {
            int vertex = arrived[i];
            if (!seen[vertex]) {
                seen[vertex] = true;
                frontier[found++] = vertex;
            }
        }
        return found;
    }
}
