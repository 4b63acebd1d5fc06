package dev.gda.rdmacore;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The keys of closed regions that may still be in use. A driver may give a freed key unchanged to the next region, and the
 * allocator the same address; the old key would then reach the new memory. Thread-safe.
 */
final class RetiredKeys {
    /** Of those that nobody keeps track of. A registration may have to step over each of them. */
    private static final int MOST_UNTRACKED = 64;

    private record Ended(int rkey, long address, long bytes, BooleanSupplier inUse) {}

    private final Deque<Ended> untracked = new ArrayDeque<>();
    private final List<Ended> tracked = new ArrayList<>();

    /** For a region that ended with its arena, which tells no peer. */
    synchronized void add(int rkey, long address, long bytes) {
        if (untracked.size() == MOST_UNTRACKED) {
            untracked.removeFirst();
        }
        untracked.addLast(new Ended(rkey, address, bytes, () -> true));
    }

    /** For a region whose owner knows when peers and its own posts have done with the keys. */
    synchronized void add(int rkey, long address, long bytes, BooleanSupplier inUse) {
        if (inUse.getAsBoolean()) {
            tracked.add(new Ended(rkey, address, bytes, inUse));
        }
    }

    /** Returns the rkeys that a region on this range must not have. An lkey comes and goes with its rkey. */
    synchronized Set<Integer> within(long address, long bytes, boolean isServed) {
        tracked.removeIf(region -> !region.inUse.getAsBoolean());
        return Stream.concat(tracked.stream(), isServed ? untracked.stream() : Stream.empty())
                .filter(region -> region.address < address + bytes && address < region.address + region.bytes)
                .map(Ended::rkey)
                .collect(Collectors.toSet());
    }
}
