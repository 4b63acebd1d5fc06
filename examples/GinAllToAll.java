import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.gin.ContextOptions;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import java.lang.foreign.MemorySegment;

/**
 * Every rank sends a block to every rank, with one put and one signal each, and checks every byte that it gets.
 *
 * <pre>./gda run -n 4 [--proxy] examples/GinAllToAll.java [most bytes per peer]</pre>
 */
public class GinAllToAll {
    private static final int ARRIVED = 0; // a signal

    public static void main(String[] args) {
        long most = args.length > 0 ? Long.parseLong(args[0]) : 64L << 20;
        if (most < 8 || most % 8 != 0) {
            throw new IllegalArgumentException("Give the most bytes per peer as a multiple of 8, not " + most);
        }
        Gin.run(gin -> exchange(gin, most));
    }

    public static void exchange(Gin gin, long most) {
        int me = gin.rank();
        int ranks = gin.size();
        Window outbox = gin.allocate(ranks * most);
        Window inbox = gin.allocate(ranks * most);
        GinContext context = gin.createContext(ContextOptions.DEFAULT.withSignals(1));

        long arrivals = 0;
        for (long bytes = 8, last = 0; last < most; last = bytes, bytes = Math.min(2 * bytes, most)) {
            for (int peer = 0; peer < ranks; peer++) {
                fill(outbox.segment().asSlice(peer * bytes, bytes), me, peer);
            }
            context.barrier(); // everyone has checked the previous round

            long start = System.nanoTime();
            for (int step = 0; step < ranks; step++) {
                int peer = (me + step) % ranks;
                context.put(peer, inbox, me * bytes, outbox, peer * bytes, bytes, ARRIVED);
            }
            arrivals += ranks;
            context.waitSignal(ARRIVED, arrivals);
            context.flush(); // the outbox may be refilled
            long nanos = System.nanoTime() - start;

            for (int peer = 0; peer < ranks; peer++) {
                check(inbox.segment().asSlice(peer * bytes, bytes), peer, me);
            }
            if (me == 0) {
                System.out.printf("%,11d bytes per peer  %,10d us%n", bytes, nanos / 1000);
            }
        }
        context.barrier();
        if (me == 0) {
            System.out.println("All bytes are right on " + ranks + " ranks.");
        }
    }

    private static void fill(MemorySegment block, int from, int to) {
        long bytes = block.byteSize();
        for (long at = 0; at < bytes; at += 8) {
            block.set(JAVA_LONG, at, word(from, to, bytes, at));
        }
    }

    private static void check(MemorySegment block, int from, int to) {
        long bytes = block.byteSize();
        for (long at = 0; at < bytes; at += 8) {
            if (block.get(JAVA_LONG, at) != word(from, to, bytes, at)) {
                throw new IllegalStateException("Wrong data from rank " + from + " at byte " + at + " of " + bytes);
            }
        }
    }

    /** Differs by sender, receiver, round and place, so that stale or misplaced data is caught. */
    private static long word(int from, int to, long bytes, long at) {
        return (((from * 1021L + to) << 40) + bytes + at) * 0x9e3779b97f4a7c15L;
    }
}
