package dev.gda.job.fabric;

import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.proxy.ProxyDevice;
import java.util.List;
import java.util.stream.IntStream;

/** This rank's devices, and the way to each member of a fabric. Immutable. */
public final class Routes {
    private final List<Device> devices;
    private final List<Route> routes;
    private final Topology topology;
    private final boolean pinsMemory;

    /** Wraps {@code opened} in place, so that whoever closes these after a failure stops the proxies too. */
    Routes(List<Device> opened, Topology topology, int rank, int size, Settings settings) {
        this.pinsMemory =
                opened.stream().anyMatch(device -> !device.capabilities().mapsPeers());
        this.topology = topology;
        opened.replaceAll(device -> ProxyDevice.wrapIfNeeded(
                device, settings, topology.emulates(device.capabilities().mapsPeers())));
        this.devices = List.copyOf(opened);
        this.routes = IntStream.range(0, size)
                .mapToObj(peer -> topology.route(rank, peer))
                .toList();
    }

    /** The same routes, over devices that stand for those of {@code plain}. */
    Routes(Routes plain, List<Device> devices) {
        this.devices = devices;
        this.routes = plain.routes;
        this.topology = plain.topology;
        this.pinsMemory = plain.pinsMemory;
    }

    public Route to(int peer) {
        return routes.get(peer);
    }

    public List<Device> devices() {
        return devices;
    }

    public Device device(Rail rail) {
        return devices.get(rail.device());
    }

    /** Returns whether no proxy or progress thread needs a core while this rank waits for a member. */
    boolean needsNoThread(int peer) {
        Route route = to(peer);
        Device device = device(route.data());
        return route.mapped() || (device.progress() != null && !(device instanceof ProxyDevice));
    }

    public AtomicMode atomicMode() {
        return topology.mode();
    }

    /** Returns the number of a member's host. They count from 0, in the order of their first members. */
    public int hostOf(int rank) {
        return topology.placement().hostOf(rank);
    }

    /** Returns the rail of a member's own NIC, which is the nearest to its GPU. */
    public int railOf(int rank) {
        return topology.railOf(rank);
    }

    /** Returns whether a connection keeps to one rail, so that only members on the same rail both use their own NICs. */
    public boolean railsAreIsolated() {
        return topology.network().isolated();
    }

    /** Returns whether registering may pin pages, so that they are taken at once and cannot be discarded. */
    public boolean pinsMemory() {
        return pinsMemory;
    }

    /** Returns whether each of these members maps all the others. Every rank gets the same answer. */
    public boolean mapEachOther(int[] ranks) {
        // A rank maps all of its host or none, so one turn round the members tells.
        for (int i = 0; i < ranks.length; i++) {
            if (!topology.route(ranks[i], ranks[(i + 1) % ranks.length]).mapped()) {
                return false;
            }
        }
        return true;
    }

    /** Returns whether loads, stores and the CPU's atomics reach all members' shared memory. It is the same on all. */
    public boolean allMapped() {
        return routes.stream().allMatch(Route::cpuAtomics);
    }
}
