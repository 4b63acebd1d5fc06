package dev.gda.job.control;

import dev.gda.api.PeerFailedException;
import dev.gda.api.failure.Failures;
import dev.gda.api.trace.FlightEvents;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/**
 * What this rank knows of who has failed and who is closing. Both only grow, so ranks gossip: they pass their whole
 * state to their neighbours whenever it changes. Thread-safe.
 */
public final class Membership {
    private static final int MAX_REASON = 2000;

    private final int size;
    private final Map<Integer, PeerFailedException> failures = new LinkedHashMap<>();
    private final BitSet closing = new BitSet();
    private final List<Consumer<PeerFailedException>> watchers = new CopyOnWriteArrayList<>();
    private long version;
    private boolean ignoringFailures;

    Membership(int size) {
        this.size = size;
    }

    /** Tells {@code watcher} of each failure, past ones first, until the returned action is run. It must not wait. */
    public synchronized Runnable watch(Consumer<PeerFailedException> watcher) {
        watchers.add(watcher);
        failures.values().forEach(watcher);
        return () -> watchers.remove(watcher);
    }

    /** Returns the rank's failure, which is an earlier one if it had failed already. */
    synchronized PeerFailedException fail(int rank, String message) {
        PeerFailedException earlier = failures.get(rank);
        if (earlier != null) {
            return earlier;
        }
        PeerFailedException failure = new PeerFailedException(
                rank, message.length() > MAX_REASON ? message.substring(0, MAX_REASON) + "..." : message);
        if (!ignoringFailures) {
            failures.put(rank, failure);
            FlightEvents.failure("rank " + rank, failure);
            version++;
            watchers.forEach(watcher -> watcher.accept(failure));
        }
        return failure;
    }

    /** For when all ranks have been told to exit, and so are meant to vanish. */
    synchronized void ignoreFailures() {
        ignoringFailures = true;
    }

    synchronized void markClosing(int rank) {
        closing.set(rank);
        version++;
    }

    synchronized boolean hasFailed(int rank) {
        return failures.containsKey(rank);
    }

    /** Returns the failures in the order in which they became known. */
    public synchronized List<PeerFailedException> failures() {
        return List.copyOf(failures.values());
    }

    /** Returns whether a rank has called close, after which it takes part in nothing. */
    public synchronized boolean isClosing(int rank) {
        return closing.get(rank);
    }

    /** Returns the ranks that have not failed, and that are closing or are not. */
    synchronized List<Integer> liveRanks(boolean areClosing) {
        return IntStream.range(0, size)
                .filter(rank -> closing.get(rank) == areClosing && !failures.containsKey(rank))
                .boxed()
                .toList();
    }

    /** Throws the first failure of a rank that {@code matters}. */
    synchronized void requireAlive(IntPredicate matters) {
        for (PeerFailedException failure : failures.values()) {
            if (matters.test(failure.rank())) {
                throw Failures.here(failure);
            }
        }
    }

    /** Returns whether every rank is closing or has failed, so that nobody needs anybody. */
    synchronized boolean allDone() {
        return closing.cardinality()
                        + failures.keySet().stream()
                                .filter(rank -> !closing.get(rank))
                                .count()
                == size;
    }

    /** Returns a number that changes whenever the state does. */
    synchronized long version() {
        return version;
    }

    synchronized WireWriter write(WireWriter out) {
        out.putBytes(closing.toByteArray()).putInt(failures.size());
        failures.forEach((rank, failure) -> out.putInt(rank).putString(String.valueOf(failure.getMessage())));
        return out;
    }

    synchronized void merge(WireReader in) {
        BitSet news = BitSet.valueOf(in.getBytes());
        if (news.length() > size) {
            throw in.damaged("it names a rank outside the job");
        }
        // Failures first, so that whoever sees a rank closing also knows what made it close.
        for (int count = in.getCount(); count > 0; count--) {
            fail(in.getInt(0, size - 1), in.getString());
        }
        news.andNot(closing);
        if (!news.isEmpty()) {
            closing.or(news);
            version++;
        }
    }
}
