package dev.gda.cli.perf.work;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.cli.perf.timing.Bench;
import dev.gda.server.Transfer;
import java.lang.foreign.MemorySegment;
import java.util.Random;
import java.util.stream.IntStream;

/** One request's share of a KV cache: 50 MB in pages, which lie in no order at either end. */
public final class Pages {
    public static final long POOL_BYTES = 64 * Bench.MIB;

    private static final int WANTED_BYTES = 50_000_000;

    public final int pageBytes;
    public final long bytes;
    private final int[] dest;
    private final int[] source;

    public Pages(int pageBytes) {
        int count = WANTED_BYTES / pageBytes;
        Random random = new Random(pageBytes);
        this.pageBytes = pageBytes;
        this.bytes = (long) count * pageBytes;
        this.dest = someOf(count, count, random);
        this.source = someOf((int) (POOL_BYTES / pageBytes), count, random);
    }

    /** Has each word hold its own offset. */
    public static MemorySegment fill(MemorySegment pool) {
        for (long at = 0; at < POOL_BYTES; at += Long.BYTES) {
            pool.set(JAVA_LONG, at, at);
        }
        return pool;
    }

    /** A server has another list for each request, so making it is part of the work. */
    public Transfer list() {
        return Transfer.pages(pageBytes, dest, source);
    }

    public void verifyPages(MemorySegment fetched) {
        for (int i = 0; i < dest.length; i++) {
            verify(fetched, (long) dest[i] * pageBytes, (long) source[i] * pageBytes, pageBytes);
        }
    }

    public void verifyWhole(MemorySegment fetched) {
        verify(fetched, 0, 0, bytes);
    }

    private static void verify(MemorySegment fetched, long to, long from, long bytes) {
        for (long at = 0; at < bytes; at += Long.BYTES) {
            Bench.verify(fetched.get(JAVA_LONG, to + at), from + at);
        }
    }

    private static int[] someOf(int all, int count, Random random) {
        int[] pages = IntStream.range(0, all).toArray();
        int[] chosen = new int[count];
        for (int i = 0; i < count; i++) {
            int pick = random.nextInt(i, all);
            chosen[i] = pages[pick];
            pages[pick] = pages[i];
        }
        return chosen;
    }
}
