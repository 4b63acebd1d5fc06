package dev.gda.job;

import dev.gda.api.PeerFailedException;
import dev.gda.api.Settings;
import dev.gda.job.check.Checker;
import dev.gda.job.control.Member;
import dev.gda.job.control.MeshGroup;
import dev.gda.proxy.ProxyCounters;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;

/** The user's view of a {@link Member}. */
final class JoinedJob implements Job {
    private final Member member;
    private final Group world;

    JoinedJob(MeshGroup world) {
        this.member = world.member();
        this.world = new JoinedGroup(this, world);
        if (member.settings.get(Settings.CHECK)) {
            Checker.start(member);
        }
    }

    @Override
    public int rank() {
        return member.rank;
    }

    @Override
    public int size() {
        return member.size;
    }

    @Override
    public Settings settings() {
        return member.settings;
    }

    @Override
    public String host(int rank) {
        return member.host(rank);
    }

    @Override
    public Group world() {
        return world;
    }

    @Override
    public Group group(int... ranks) {
        List<Integer> members = IntStream.of(ranks).boxed().toList();
        if (!members.contains(rank())
                || members.stream().distinct().filter(r -> r >= 0 && r < size()).count() != members.size()) {
            throw new IllegalArgumentException("A group takes distinct ranks from 0 to " + (size() - 1)
                    + ", and its caller's (" + rank() + ") among them, not " + members);
        }
        return new JoinedGroup(this, world.control().subgroup(members));
    }

    @Override
    public List<PeerFailedException> failures() {
        return member.membership.failures();
    }

    @Override
    public JobCounters counters() {
        List<JobCounters.ToPeer> queuePairs = new ArrayList<>();
        List<ProxyCounters> proxies = new ArrayList<>();
        for (Member.CounterSource source : member.counterSources) {
            source.report((peer, counters) -> queuePairs.add(new JobCounters.ToPeer(peer, counters)), proxies::add);
        }
        queuePairs.sort(Comparator.comparingInt(JobCounters.ToPeer::peer));
        return new CounterSnapshot(List.copyOf(queuePairs), List.copyOf(proxies));
    }

    @Override
    public void abort(String reason) {
        member.abort(reason);
    }

    @Override
    public void exit(int status) {
        member.exit(status);
    }

    @Override
    public void close() {
        member.close();
    }
}
