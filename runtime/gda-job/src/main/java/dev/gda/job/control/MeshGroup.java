package dev.gda.job.control;

import dev.gda.api.GdaException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Settings;
import dev.gda.api.failure.Failures;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.Group;
import dev.gda.link.Link;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A {@link Group} whose collectives are letters over the mesh. */
public final class MeshGroup implements Group {
    private static final long MIXER = 0x9e3779b97f4a7c15L;

    private final Member job;
    private final List<Integer> members;
    private final int rank;
    private final long channel;
    private final Map<List<Integer>, Integer> subgroupsMade = new HashMap<>();
    private long sequence;
    private int namesGiven;
    private @Nullable RuntimeException broken;

    /** {@code ordinal} counts the groups of these members, so all of them arrive at one channel without talking. */
    MeshGroup(Member job, List<Integer> members, long ordinal) {
        this.job = job;
        this.members = members;
        this.rank = members.indexOf(job.rank());
        long hash = ordinal * MIXER;
        for (int member : members) {
            hash = (Long.rotateLeft(hash, 29) + member + 1) * MIXER;
        }
        this.channel = hash | 1; // never Mailbox.REPLIES
    }

    @Override
    public Member job() {
        return job;
    }

    @Override
    public int rank() {
        return rank;
    }

    @Override
    public int size() {
        return members.size();
    }

    @Override
    public int jobRank(int groupRank) {
        return members.get(Objects.checkIndex(groupRank, members.size()));
    }

    /** Returns the rank in this group of one of the job's ranks, or -1. */
    public int rankOf(int jobRank) {
        return members.indexOf(jobRank);
    }

    /** Makes a group that is counted within this one, so that threads which divide different groups do not race. */
    public synchronized MeshGroup subgroup(List<Integer> jobRanks) {
        return new MeshGroup(job, jobRanks, channel + subgroupsMade.merge(jobRanks, 1, Integer::sum));
    }

    /** Returns a name that is new in the job, and the same on all members that have asked equally often. */
    public synchronized String newName() {
        return channel + "/" + namesGiven++;
    }

    @Override
    public void barrier() {
        allGather("barrier", new byte[0]);
    }

    @Override
    public List<byte[]> allGather(byte[] mine) {
        int share = Link.MAX_MESSAGE / size();
        List<WireReader> all = agree("allGather", () -> {
            if (mine.length > share) {
                throw new IllegalArgumentException("In a group of " + size() + ", allGather takes at most " + share
                        + " bytes from each, not " + mine.length + ". Move bulk data with puts and gets.");
            }
            return new WireWriter().putBytes(mine);
        });
        return all.stream().map(WireReader::getBytes).toList();
    }

    /** As {@link #allGather(byte[])}, for a few bytes, and all throw unless all give the same {@code call}. */
    public List<byte[]> allGather(String call, byte[] mine) {
        return exchange(call, mine, job.settings().get(Settings.TIMEOUT));
    }

    /**
     * Runs a step on every member and gathers the results. If it throws on any member, all throw. A member that is
     * interrupted or times out here fails, since it cannot know whether the others went on.
     */
    public List<WireReader> agree(String call, Supplier<WireWriter> step) {
        WireWriter out = new WireWriter();
        RuntimeException own = null;
        try {
            byte[] result = step.get().toBytes();
            out.putBoolean(true).putBytes(result);
        } catch (RuntimeException e) {
            own = e;
            out.putBoolean(false).putString(String.valueOf(e.getMessage()));
        }
        List<byte[]> outcomes = allGatherOrFail(call, out.toBytes());
        if (own != null) {
            throw own;
        }
        List<WireReader> results = new ArrayList<>();
        for (byte[] outcome : outcomes) {
            WireReader in = new WireReader(outcome, "control message");
            if (!in.getBoolean()) {
                throw new GdaException(call + " failed on rank " + jobRank(results.size()) + ": " + in.getString());
            }
            results.add(new WireReader(in.getBytes(), "control message"));
        }
        return results;
    }

    /** Fails the job if a member that {@code call} needs has closed instead of calling it. */
    public PeerFailedException closedEarly(int jobRank, String call) {
        String message = "Rank " + jobRank + " closed, perhaps because of an exception, while rank " + job.rank()
                + " was waiting for it in " + call + ". Every rank must make the same collective calls.";
        job.declareFailed(jobRank, message);
        return new PeerFailedException(jobRank, message);
    }

    /** Bruck's algorithm: each step doubles the entries held, which start with this rank's and count upwards. */
    synchronized List<byte[]> exchange(String call, byte[] mine, Duration limit) {
        job.messenger().requireOpen();
        requireNoFailure();
        if (broken != null) {
            throw new IllegalStateException(
                    "An earlier collective of this group did not finish. Make a new group.", broken);
        }
        int size = size();
        List<byte[]> entries = new ArrayList<>();
        entries.add(new WireWriter().putString(call).putBytes(mine).toBytes());
        try {
            for (int distance = 1; distance < size; distance *= 2) {
                int count = Math.min(distance, size - distance);
                WireWriter out = new WireWriter();
                entries.subList(0, count).forEach(out::putBytes);
                job.messenger().post(jobRank((rank - distance + size) % size), channel, ++sequence, out.toBytes());
                WireReader in =
                        new WireReader(receive(jobRank((rank + distance) % size), call, limit), "control message");
                for (int i = 0; i < count; i++) {
                    entries.add(in.getBytes());
                }
            }
        } catch (RuntimeException e) {
            broken = e;
            throw e;
        }
        Collections.rotate(entries, rank);
        return unwrap(call, entries);
    }

    private synchronized List<byte[]> allGatherOrFail(String call, byte[] mine) {
        try {
            return allGather(call, mine);
        } catch (RuntimeException e) {
            if (broken != null && job.failures().stream().noneMatch(failure -> members.contains(failure.rank()))) {
                job.abort("it left " + call + " with " + e);
            }
            throw e;
        }
    }

    private List<byte[]> unwrap(String call, List<byte[]> entries) {
        List<byte[]> values = new ArrayList<>();
        for (byte[] entry : entries) {
            WireReader in = new WireReader(entry, "control message");
            String theirs = in.getString();
            if (!theirs.equals(call)) {
                throw new GdaException(
                        "Rank " + job.rank() + " called " + call + ", but rank " + jobRank(values.size()) + " called "
                                + theirs + ". Every rank must make the same collective calls, with the same sizes.");
            }
            values.add(in.getBytes());
        }
        return values;
    }

    private byte[] receive(int sender, String call, Duration limit) {
        Messenger messenger = job.messenger();
        Mailbox.Key key = new Mailbox.Key(sender, channel, sequence);
        return messenger.await(key, limit, "rank " + sender + " in " + call, () -> {
            if (messenger.mailbox().holds(key)) {
                return;
            }
            requireNoFailure();
            if (job.isClosing(sender)) {
                // The news may have overtaken its letter. An answer cannot, since it takes the same link.
                messenger.request(sender, Member.STALL_SERVICE, new WireWriter());
                if (!messenger.mailbox().holds(key)) {
                    throw closedEarly(sender, call);
                }
            }
        });
    }

    private void requireNoFailure() {
        for (PeerFailedException failure : job.failures()) {
            if (members.contains(failure.rank())) {
                throw Failures.here(failure);
            }
        }
    }
}
