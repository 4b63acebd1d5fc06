import dev.gda.shmem.*;
import java.io.*;
import java.util.*;
import java.util.function.*;
import java.util.regex.*;

/**
 * The highest PageRanks of a directed graph: {@code ./gda run -n 4 examples/PageRank.java EDGES}. Vertex v, in the
 * order in which the file names them, is element v / pes of PE v % pes.
 */
public class PageRank {
    // Comments, but not a spreadsheet's #N/A or #REF!; and separators, quotes and a byte order mark.
    static final Pattern BLANK = Pattern.compile("(#(?!N/A|[A-Z/0]+[!?])|%|//).*|[\\h,;\"\uFEFF]+");
    // A header has no number, and does not name the target first.
    static final Pattern HEADER = Pattern.compile("(?i)(?!to\\b|target|dst|dest|.*\\b\\d).*");
    static final Pattern EDGE = Pattern.compile("(\\d{1,18}) (\\d{1,18})");

    record Edge(int from, int to) {}

    record Share(int index, double rank) {}

    public static void main(String[] args) {
        if (args.length != 1) throw new IllegalArgumentException("Give one file, with an edge on each line");
        Shmem.run(shmem -> {
            int me = shmem.myPe(), pes = shmem.nPes();
            List<Edge> edges = new ArrayList<>();
            Aggregator<Edge> loader = shmem.aggregator(Edge.class, edges::add);
            Map<Long, Integer> ids = me == 0 ? read(args[0], edge -> loader.push(edge.from % pes, edge)) : Map.of();
            loader.finish();

            int n = shmem.world().allReduce(ids.size(), ReduceOp.MAX), length = Math.ceilDiv(n, pes);
            int[] degree = new int[length];
            edges.forEach(edge -> degree[edge.from / pes]++);
            SymmetricDoubles rank = shmem.mallocDoubles(length), inflow = shmem.mallocDoubles(length);
            Aggregator<Share> shares = shmem.aggregator(Share.class, share -> inflow.add(share.index, share.rank));
            for (double change = 1; shmem.world().allReduce(change, ReduceOp.SUM) > 1e-10; inflow.fill(0)) {
                for (Edge edge : edges) {
                    double flow = 0.85 * rank.get(edge.from / pes) / degree[edge.from / pes];
                    shares.push(edge.to % pes, new Share(edge.to / pes, flow));
                }
                shares.finish();
                double moved = Arrays.stream(inflow.toArray()).sum();
                double spread = (1 - shmem.world().allReduce(moved, ReduceOp.SUM)) / n; // what followed no edge
                change = 0;
                for (int i = 0; i * pes + me < n; i++) {
                    change += Math.abs(inflow.get(i) + spread - rank.get(i));
                    rank.set(i, inflow.get(i) + spread);
                }
            }

            double[][] all = new double[me == 0 ? pes : 0][length];
            for (int pe = 0; pe < all.length; pe++) rank.get(pe, 0, all[pe]);
            Function<Long, Float> rankOf = name -> (float) all[ids.get(name) % pes][ids.get(name) / pes];
            var best = ids.keySet().stream().sorted(Comparator.comparing(name -> -rankOf.apply(name)));
            best.limit(10).forEach(name -> System.out.printf(Locale.ROOT, "%d\t%.6g%n", name, rankOf.apply(name)));
        });
    }

    /** Returns the vertex for each of the file's numbers. */
    static Map<Long, Integer> read(String file, Consumer<Edge> sink) throws IOException {
        Map<Long, Integer> ids = new LinkedHashMap<>();
        Function<String, Integer> id = name -> ids.computeIfAbsent(Long.valueOf(name), _ -> ids.size());
        try (LineNumberReader in = new LineNumberReader(new FileReader(file))) {
            int rows = 0;
            for (String line; (line = in.readLine()) != null; ) {
                String row = BLANK.matcher(line).replaceAll(" ").strip();
                if (row.isEmpty() || (rows++ == 0 && HEADER.matcher(row).matches())) continue;
                Matcher edge = EDGE.matcher(row);
                if (!edge.matches()) {
                    throw new IOException(file + ", line " + in.getLineNumber()
                            + ": expected two vertex numbers in UTF-8, from and then to, but found: " + line);
                }
                sink.accept(new Edge(id.apply(edge.group(1)), id.apply(edge.group(2))));
            }
        }
        if (ids.isEmpty()) throw new IOException(file + " has no edges");
        return ids;
    }
}
