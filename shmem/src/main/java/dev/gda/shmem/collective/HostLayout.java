package dev.gda.shmem.collective;

import dev.gda.job.Job;
import dev.gda.job.fabric.Fabric;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Which members of a team share a host. The first member on each host is its leader. */
final class HostLayout {
    final RankRing all;
    final RankRing neighbours;
    final RankRing leaders;

    /** Whether some hosts have several members and there are several hosts, so that working in two levels pays. */
    final boolean twoLevels;

    /** The team's ranks, host by host. */
    final RankRing byHost;

    /** Where each host starts in {@link #byHost}, and then the team's size. */
    final int[] hostStarts;

    /** Whether some host's members are not consecutive ranks. */
    final boolean scattered;

    /** The places of this host's members in {@link #byHost}. */
    final RankRing neighboursPlaces;

    private final boolean neighboursMap;
    private final int[] hostOf;

    HostLayout(Fabric fabric, int[] worldPes, int me) {
        Job job = fabric.group().job();
        Map<String, List<Integer>> members = new LinkedHashMap<>();
        for (int rank = 0; rank < worldPes.length; rank++) {
            members.computeIfAbsent(job.host(worldPes[rank]), _ -> new ArrayList<>())
                    .add(rank);
        }
        List<List<Integer>> hosts = List.copyOf(members.values());
        hostOf = new int[worldPes.length];
        hostStarts = new int[hosts.size() + 1];
        for (int host = 0; host < hosts.size(); host++) {
            hostStarts[host + 1] = hostStarts[host] + hosts.get(host).size();
            for (int rank : hosts.get(host)) {
                hostOf[rank] = host;
            }
        }
        all = new RankRing(IntStream.range(0, worldPes.length).toArray(), me);
        neighbours = new RankRing(
                hosts.get(hostOf[me]).stream().mapToInt(Integer::intValue).toArray(), me);
        neighboursMap = fabric.routes()
                .mapEachOther(hosts.get(hostOf[me]).stream()
                        .mapToInt(rank -> worldPes[rank])
                        .toArray());
        leaders = new RankRing(hosts.stream().mapToInt(List::getFirst).toArray(), me);
        byHost = new RankRing(
                hosts.stream().flatMap(List::stream).mapToInt(Integer::intValue).toArray(), me);
        twoLevels = hosts.size() > 1 && hosts.size() < worldPes.length;
        scattered = IntStream.range(0, worldPes.length).anyMatch(place -> byHost.rank(place) != place);
        neighboursPlaces = new RankRing(
                IntStream.range(hostStarts[hostOf[me]], hostStarts[hostOf[me] + 1])
                        .toArray(),
                byHost.me);
    }

    /** Returns whether the ring is this host's members, and they map each other. */
    boolean isMapped(RankRing ring) {
        return neighboursMap && (ring.equals(neighbours) || (ring.equals(all) && neighbours.size == all.size));
    }

    /** Returns a member's host, as a place in {@link #leaders}. */
    int hostOf(int rank) {
        return hostOf[rank];
    }
}
