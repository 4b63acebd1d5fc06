import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.Team;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * {@code Bfs.java VERTICES ROUNDS}: breadth-first searches of a random graph, of which each PE has so many vertices. A round
 * searches from one root. For each level the PEs send the frontier's edges to their owners, and count what is new.
 */
public class Bfs {
    private static final int DEGREE = 8, OWNER_SHIFT = 20;

    private final Team world;
    private final int me, pes;
    private final int[] edges, frontier, outbox, inbox, ends;
    private final long[] sentBytes, receivedBytes;
    private final boolean[] seen;

    Bfs(Team world, int size) {
        this.world = world;
        me = world.myPe();
        pes = world.nPes();
        edges = new int[size * DEGREE];
        outbox = new int[size * DEGREE];
        inbox = new int[size * DEGREE * pes];
        frontier = new int[size];
        seen = new boolean[size];
        ends = new int[pes];
        sentBytes = new long[pes];
        receivedBytes = new long[pes];
        long random = me + 1;
        for (int i = 0; i < edges.length; i++) {
            random = Draws.next(random);
            int target = Draws.below(random, size * pes);
            edges[i] = target / size << OWNER_SHIFT | target % size;
        }
    }

    public static void main(String[] args) {
        Shmem.run(shmem -> {
            Bfs graph = new Bfs(shmem.world(), Integer.parseInt(args[0]));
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
            found = visit(exchange());
            for (int i = 0; i < found; i++) {
                result += depth * (frontier[i] + 1);
            }
            foundByAll = world.allReduce((long) found, ReduceOp.SUM);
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
            sentBytes[pe] = 4L * count;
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

    /** Returns how many vertices arrived. */
    private int exchange() {
        world.allToAll(MemorySegment.ofArray(inbox), receivedBytes, MemorySegment.ofArray(outbox), sentBytes);
        long bytes = 0;
        for (long part : receivedBytes) {
            bytes += part;
        }
        return (int) (bytes / 4);
    }

    private int visit(int arrived) {
        int found = 0;
        for (int i = 0; i < arrived; i++) {
            int vertex = inbox[i];
            if (!seen[vertex]) {
                seen[vertex] = true;
                frontier[found++] = vertex;
            }
        }
        return found;
    }
}
