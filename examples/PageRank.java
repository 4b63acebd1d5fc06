import static java.nio.charset.StandardCharsets.UTF_8;

import dev.gda.shmem.*;
import java.io.*;
import java.lang.foreign.MemorySegment;
import java.util.*;
import java.util.function.Consumer;
import java.util.regex.*;
import java.util.stream.IntStream;

/**
 * The highest PageRanks of a directed graph: {@code ./gda run -n 4 examples/PageRank.java EDGES}. Each line of the file
 * has two vertex numbers, from and to. Vertex v, in the order in which they appear, is element v / pes of PE v % pes.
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
            List<Long> names = me == 0 ? read(args[0], edge -> loader.push(edge.from % pes, edge)) : List.of();
            loader.finish();

            int n = shmem.world().allReduce(names.size(), ReduceOp.MAX), length = Math.ceilDiv(n, pes);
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
                // What has not followed an edge is spread evenly.
                double moved = Arrays.stream(inflow.toArray()).sum();
                double rest = 1 - shmem.world().allReduce(moved, ReduceOp.SUM);
                change = 0;
                for (int i = 0; i * pes + me < n; i++) {
                    change += Math.abs(inflow.get(i) + rest / n - rank.get(i));
                    rank.set(i, inflow.get(i) + rest / n);
                }
            }

            double[] all = new double[pes * length];
            shmem.world().allGather(MemorySegment.ofArray(all), rank.segment());
            IntStream.range(0, names.size())
                    .mapToObj(v -> Map.entry(names.get(v), (float) all[v % pes * length + v / pes]))
                    .sorted(Map.Entry.comparingByValue(Comparator.reverseOrder()))
                    .limit(10)
                    .forEach(top -> System.out.printf(Locale.ROOT, "%d\t%.6g%n", top.getKey(), top.getValue()));
        });
    }

    /** Returns the file's numbers for the vertices. */
    static List<Long> read(String file, Consumer<Edge> sink) throws IOException {
        Map<Long, Integer> ids = new LinkedHashMap<>();
        try (LineNumberReader in = new LineNumberReader(new FileReader(file, UTF_8))) {
            int rows = 0;
            for (String line; (line = in.readLine()) != null; ) {
                String row = BLANK.matcher(line).replaceAll(" ").strip();
                if (row.isEmpty() || (rows++ == 0 && HEADER.matcher(row).matches())) continue;
                Matcher edge = EDGE.matcher(row);
                if (!edge.matches()) {
                    throw new IOException(file + ", line " + in.getLineNumber()
                            + ": expected two vertex numbers, from and then to, but found: " + line);
                }
                int from = ids.computeIfAbsent(Long.valueOf(edge.group(1)), _ -> ids.size());
                sink.accept(new Edge(from, ids.computeIfAbsent(Long.valueOf(edge.group(2)), _ -> ids.size())));
            }
        }
        if (ids.isEmpty()) throw new IOException(file + " has no edges");
        return List.copyOf(ids.keySet());
    }
}
