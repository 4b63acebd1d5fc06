package dev.gda.job.control;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Some ranks, with collectives over the control links. One thread at a time makes those. */
public final class MeshGroup {
    private static final long MIXER = 0x9e3779b97f4a7c15L;

    private final Member member;
    private final List<Integer> members;
    private final int rank;
    private final long channel;
    private final Map<List<Integer>, Integer> subgroupsMade = new HashMap<>();
    private long sequence;
    private int namesGiven;
    private @Nullable RuntimeException broken;

    /** {@code ordinal} counts the groups of these members, so all of them arrive at one channel without talking. */
    MeshGroup(Member member, List<Integer> members, long ordinal) {
        this.member = member;
        this.members = members;
        this.rank = members.indexOf(member.rank);
        long hash = ordinal * MIXER;
        for (int jobRank : members) {
            hash = (Long.rotateLeft(hash, 29) + jobRank + 1) * MIXER;
        }
        this.channel = hash | 1; // never Mailbox.REPLIES
    }

    public Member member() {
        return member;
    }

    public int rank() {
        return rank;
    }

    public int size() {
        return members.size();
    }

    /** Returns the members' ranks in the job. */
    public List<Integer> jobRanks() {
        return members;
    }

    public String host(int groupRank) {
        return member.host(jobRank(groupRank));
    }

    public int jobRank(int groupRank) {
        return members.get(Objects.checkIndex(groupRank, members.size()));
    }

    /** Returns the rank in this group of one of the job's ranks, or -1. */
    public int rankOf(int jobRank) {
        return members.indexOf(jobRank);
    }

    /** Makes a group of some of the job's ranks, each of which makes the same call equally often. */
    public synchronized MeshGroup subgroup(List<Integer> jobRanks) {
        return new MeshGroup(member, jobRanks, channel + subgroupsMade.merge(jobRanks, 1, Integer::sum));
    }

    /** Returns a name that is new in the job, and the same on all members that have asked equally often. */
    public synchronized String newName() {
        return channel + "/" + namesGiven++;
    }

    /** Waits for all members. All throw unless all give the same {@code call}. */
    public void barrier(String call) {
        allGather(call, new byte[0]);
    }

    /**
     * Runs a step on every member and gathers the results. If it throws on any member, all throw. A member that is
     * interrupted or times out here fails, since it cannot know whether the others went on.
     */
    public List<WireReader> agree(String call, Supplier<WireWriter> step) {
        return Agreement.run(call, step, this::jobRank, own -> allGatherOrFail(call, own));
    }

    synchronized List<byte[]> exchange(String call, byte[] mine, Duration limit) {
        member.messenger.requireOpen();
        member.membership.requireAlive(members::contains);
        if (broken != null) {
            throw new IllegalStateException(
                    "An earlier collective of this group did not finish. Make a new group.", broken);
        }
        try (CollectiveObserver.Stay stay = member.enterCollective()) {
            byte[] note = stay == null ? new byte[0] : stay.note();
            WireWriter own = new WireWriter().putString(call).putBytes(mine).putBytes(note);
            return unwrap(call, gather(call, own.toBytes(), limit), stay);
        }
    }

    /** Bruck's algorithm: each step doubles the entries held, which start with this rank's and count upwards. */
    private List<byte[]> gather(String call, byte[] own, Duration limit) {
        int size = size();
        List<byte[]> entries = new ArrayList<>();
        entries.add(own);
        try {
            for (int distance = 1; distance < size; distance *= 2) {
                int count = Math.min(distance, size - distance);
                WireWriter out = new WireWriter();
                entries.subList(0, count).forEach(out::putBytes);
                member.messenger.send(jobRank((rank - distance + size) % size), channel, ++sequence, out.toBytes());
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
        return entries;
    }

    private synchronized List<byte[]> allGatherOrFail(String call, byte[] mine) {
        try {
            return allGather(call, mine);
        } catch (RuntimeException e) {
            if (broken != null
                    && member.membership.failures().stream().noneMatch(failure -> members.contains(failure.rank()))) {
                member.abort("it left " + call + " with " + e);
            }
            throw e;
        }
    }

    private List<byte[]> unwrap(String call, List<byte[]> entries, CollectiveObserver.@Nullable Stay stay) {
        List<byte[]> values = new ArrayList<>();
        for (byte[] entry : entries) {
            WireReader in = new WireReader(entry, "control message");
            String theirs = in.getString();
            if (!theirs.equals(call)) {
                throw new GdaException(
                        "Rank " + member.rank + " called " + call + ", but rank " + jobRank(values.size()) + " called "
                                + theirs + ". Every rank must make the same collective calls, with the same sizes.");
            }
            values.add(in.getBytes());
            byte[] note = in.getBytes();
            if ((stay == null) != (note.length == 0)) {
                throw new GdaException("GDA_CHECK differs between rank " + member.rank + " and rank "
                        + jobRank(values.size() - 1) + ". Turn it on for all ranks, or for none.");
            } else if (stay != null) {
                stay.met(note);
            }
        }
        return values;
    }

    private List<byte[]> allGather(String call, byte[] mine) {
        return exchange(call, mine, member.settings.get(Settings.TIMEOUT));
    }

    private byte[] receive(int sender, String call, Duration limit) {
        Mailbox.Key key = new Mailbox.Key(sender, channel, sequence);
        return member.waits.receive(key, limit, "rank " + sender + " in " + call, () -> {
            member.membership.requireAlive(members::contains);
            if (member.membership.isClosing(sender)) {
                // The news may have overtaken its message. An answer cannot, since it takes the same link.
                member.waits.request(sender, Member.PING_SERVICE, new WireWriter());
                if (!member.messenger.mailbox.holds(key)) {
                    throw member.closedEarly(sender, call);
                }
            }
        });
    }
}
