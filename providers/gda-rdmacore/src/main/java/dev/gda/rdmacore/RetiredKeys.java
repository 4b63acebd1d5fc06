package dev.gda.rdmacore;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * The rkeys of regions that ended with their arena, which peers may go on using. A driver may give a freed key unchanged to
 * the next region, and the allocator the same address; such a peer would then reach the new memory. Thread-safe.
 */
final class RetiredKeys {
    /** A registration may have to step over each of them. */
    private static final int MOST = 64;

    private record Ended(int rkey, long address, long bytes) {}

    private final Deque<Ended> ended = new ArrayDeque<>();

    synchronized void add(int rkey, long address, long bytes) {
        if (ended.size() == MOST) {
            ended.removeFirst();
        }
        ended.addLast(new Ended(rkey, address, bytes));
    }

    /** Returns the keys that a region on this range must not have. */
    synchronized Set<Integer> within(long address, long bytes) {
        return ended.stream()
                .filter(region -> region.address < address + bytes && address < region.address + region.bytes)
                .map(Ended::rkey)
                .collect(Collectors.toSet());
    }
}
