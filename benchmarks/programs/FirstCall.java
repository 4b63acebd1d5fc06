import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.Team;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;

/**
 * {@code FirstCall.java COLLECTIVE}: times the first call of every collective, and of every type with every operation, and
 * prints the slowest on any PE. The named collective is the JVM's very first, and pays for the code that all share.
 */
public class FirstCall {
    // The largest first, so that no smaller call has warmed its path.
    private static final int[] SIZES = {1 << 20, 16 << 10, 16};
    private static final List<String> OTHERS =
            List.of("allToAll", "allToAllUnequal", "allToAllStrided", "allGather", "collect", "broadcast",
                    "withLocation", "allReduceAsync", "sync");
    private static final List<String> REDUCING =
            List.of("allReduce", "reduce", "reduceScatter", "inclusiveScan", "exclusiveScan");

    record Call(String collective, DataType type, ReduceOp op, int bytes) {}

    public static void main(String[] args) {
        List<Call> calls = calls(args[0]);
        Shmem.run(shmem -> {
            long room = Math.max(SIZES[0], 16L * shmem.nPes());
            // This byte makes a normal number of every type. The pages are the program's own, so it touches them.
            MemorySegment source = shmem.malloc(room).fill((byte) 0x3c);
            MemorySegment dest = shmem.malloc(room).fill((byte) 0);
            long[] nanos = new long[calls.size()];
            for (int i = 0; i < nanos.length; i++) {
                nanos[i] = time(shmem, calls.get(i), dest, source);
            }
            MemorySegment all = MemorySegment.ofArray(nanos);
            shmem.world().allReduce(all, all, DataType.LONG, ReduceOp.MAX);
            if (shmem.myPe() == 0) {
                print(calls, nanos);
            }
        });
    }

    /** The reducing collectives share the types and operations out, differently for each first one. */
    private static List<Call> calls(String first) {
        List<String> collectives = new ArrayList<>(REDUCING);
        collectives.addAll(OTHERS);
        int turn = collectives.indexOf(first);
        if (turn < 0) {
            throw new IllegalArgumentException("There is no collective '" + first + "'. Choose from " + collectives);
        }
        Collections.rotate(collectives, -turn);
        List<Call> calls = new ArrayList<>();
        for (int bytes : SIZES) {
            for (String collective : collectives) {
                calls.add(new Call(collective, DataType.FLOAT, ReduceOp.SUM, bytes));
            }
            for (DataType type : DataType.values()) {
                for (ReduceOp op : ReduceOp.values()) {
                    boolean defined = switch (op) {
                        case SUM, PROD -> true;
                        case MIN, MAX -> !type.name().startsWith("COMPLEX");
                        case AND, OR, XOR -> type.isInteger();
                    };
                    if (defined) {
                        calls.add(new Call(REDUCING.get(turn++ % REDUCING.size()), type, op, bytes));
                    }
                }
            }
        }
        return calls;
    }

    private static long time(Shmem shmem, Call call, MemorySegment dest, MemorySegment source) {
        Team world = shmem.world();
        int pes = world.nPes();
        long part = Math.max(16, call.bytes() / pes / 16 * 16);
        MemorySegment to = dest.asSlice(0, call.bytes()), from = source.asSlice(0, call.bytes());
        MemorySegment toAll = dest.asSlice(0, part * pes), fromAll = source.asSlice(0, part * pes);
        MemorySegment toOne = dest.asSlice(0, part), fromOne = source.asSlice(0, part);
        long[] sent = new long[pes], received = new long[pes];
        Arrays.fill(sent, part);
        shmem.barrierAll();
        long start = System.nanoTime();
        switch (call.collective()) {
            case "allReduce" -> world.allReduce(to, from, call.type(), call.op());
            case "reduce" -> world.reduce(to, from, call.type(), call.op(), 0);
            case "reduceScatter" -> world.reduceScatter(toOne, fromAll, call.type(), call.op());
            case "inclusiveScan" -> world.inclusiveScan(to, from, call.type(), call.op());
            case "exclusiveScan" -> world.exclusiveScan(to, from, call.type(), call.op());
            case "allToAll" -> world.allToAll(toAll, fromAll);
            case "allToAllUnequal" -> world.allToAll(toAll, received, fromAll, sent);
            case "allToAllStrided" -> world.allToAllStrided(toAll, 16, fromAll, 16, 8, part / 16);
            case "allGather" -> world.allGather(toAll, fromOne);
            case "collect" -> world.collect(toAll, fromOne);
            case "broadcast" -> world.broadcast(to, from, 0);
            case "withLocation" -> world.allReduceWithLocation(to, from, DataType.DOUBLE, ReduceOp.MAX);
            case "allReduceAsync" -> world.allReduceAsync(to, from, call.type(), call.op()).await();
            default -> world.sync();
        }
        return System.nanoTime() - start;
    }

    private static void print(List<Call> calls, long[] nanos) {
        Integer[] order = new Integer[nanos.length];
        Arrays.setAll(order, i -> i);
        Arrays.sort(order, Comparator.comparingLong(i -> -nanos[i]));
        for (int i : Arrays.copyOf(order, 3)) {
            System.err.printf("%6.1f ms for call %d, %s%n", nanos[i] / 1e6, i + 1, calls.get(i));
        }
        System.out.println("first_call\t0\t" + nanos[order[0]] + "\tns");
    }
}
