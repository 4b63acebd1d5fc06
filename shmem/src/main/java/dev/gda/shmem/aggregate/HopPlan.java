package dev.gda.shmem.aggregate;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * One PE's links, and which of them leads to each PE. An item takes up to three hops: to the neighbour that serves the
 * owner's host, across the network, and to the owner. So a PE has at most one link to each other host; and once there
 * are many hosts, a host's PEs divide them up, so that each has few buffers and fills them.
 *
 * <p>A PE at place p of a host with g groups is in group p mod g and lane p div g. It serves the hosts whose number mod g
 * is its group, where its partner is the PE of the same lane that serves this host.
 */
final class HopPlan {
    static final int NOBODY = -1;

    /** A host's PEs divide the other hosts up so that each has about this many. */
    private static final int HOSTS_PER_PE = 16;

    /**
     * The links of one hop. They run both ways.
     *
     * @param peers the PE at the end of each link, or {@link #NOBODY}
     * @param placesAtPeers the number that each link has at its other end
     * @param widest the most links that any PE has in this hop
     */
    @SuppressWarnings("ArrayRecordComponent") // never compared
    record Hop(int[] peers, int[] placesAtPeers, int widest) {}

    /** Whether some items pass through a third PE, and so must carry their address. The same on all PEs. */
    final boolean relays;

    final List<Hop> hops = new ArrayList<>();

    /** For each PE, the hop and the link in it on which an item for that PE leaves here. */
    final int[] hopTo;

    final int[] linkTo;

    private final List<List<Integer>> hosts;

    HopPlan(int pes, int me, IntFunction<?> hostOfPe) {
        List<Integer> all = IntStream.range(0, pes).boxed().toList();
        List<List<Integer>> real = List.copyOf(all.stream()
                .collect(groupingBy(hostOfPe::apply, LinkedHashMap::new, toList()))
                .values());
        relays = real.size() > 1 && real.size() < pes;
        hosts = relays ? real : List.of(all);
        hopTo = new int[pes];
        linkTo = new int[pes];

        int home = IntStream.range(0, hosts.size())
                .filter(host -> hosts.get(host).contains(me))
                .findFirst()
                .orElseThrow();
        int place = hosts.get(home).indexOf(me);
        if (relays) {
            if (hosts.size() > HOSTS_PER_PE
                    || hosts.stream()
                            .anyMatch(host -> host.size() != hosts.getFirst().size())) {
                hops.add(amongNeighbours(home, place));
            }
            hops.add(acrossHosts(home, place));
        }
        for (int neighbour = 0; neighbour < hosts.get(home).size(); neighbour++) {
            route(hosts.get(home).get(neighbour), hops.size(), neighbour);
        }
        hops.add(amongNeighbours(home, place));
    }

    private Hop amongNeighbours(int home, int place) {
        int[] peers = hosts.get(home).stream().mapToInt(Integer::intValue).toArray();
        int[] places = new int[peers.length];
        Arrays.fill(places, place);
        return new Hop(peers, places, hosts.stream().mapToInt(List::size).max().orElseThrow());
    }

    /** Also routes all PEs of other hosts. */
    private Hop acrossHosts(int home, int place) {
        int[] peers = new int[remoteLinks(home)];
        int[] places = new int[peers.length];
        Arrays.fill(peers, NOBODY);
        for (int host = 0; host < hosts.size(); host++) {
            if (host == home) {
                continue;
            }
            int lane = place / groups(home) % Math.min(lanes(home, host), lanes(host, home));
            int gateway = server(home, host, lane);
            int link = host / groups(home);
            if (gateway == place) {
                peers[link] = hosts.get(host).get(server(host, home, lane));
                places[link] = home / groups(host);
            }
            for (int pe : hosts.get(host)) {
                route(pe, gateway == place ? hops.size() : 0, gateway == place ? link : gateway);
            }
        }
        return new Hop(
                peers,
                places,
                IntStream.range(0, hosts.size()).map(this::remoteLinks).max().orElseThrow());
    }

    private void route(int pe, int hop, int link) {
        hopTo[pe] = hop;
        linkTo[pe] = link;
    }

    private int groups(int host) {
        return Math.min(hosts.get(host).size(), Math.ceilDiv(hosts.size(), HOSTS_PER_PE));
    }

    private int remoteLinks(int host) {
        return Math.ceilDiv(hosts.size(), groups(host));
    }

    /** Returns how many PEs of {@code host} could serve {@code other}. */
    private int lanes(int host, int other) {
        return Math.ceilDiv(hosts.get(host).size() - other % groups(host), groups(host));
    }

    /** Returns the place on {@code host} of the PE that serves {@code other} in a lane. */
    private int server(int host, int other, int lane) {
        return lane * groups(host) + other % groups(host);
    }
}
