package dev.gda.gpu.fabric;

import static dev.gda.gpu.layout.Headers.TYPES;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.concurrent.Waiter;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.driver.GpuSettings;
import dev.gda.gpu.layout.CValue;
import dev.gda.gpu.layout.Headers;
import dev.gda.job.fabric.Connections;
import dev.gda.job.fabric.GpuDevices;
import dev.gda.job.fabric.LocalRegions;
import dev.gda.job.fabric.Rail;
import dev.gda.job.fabric.RegionSet;
import dev.gda.job.fabric.Route;
import dev.gda.proxy.CommandRing;
import dev.gda.proxy.GpuReach;
import dev.gda.proxy.layout.RingLayout;
import dev.gda.ring.RingQueuePair;
import dev.gda.ring.SendSide;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A context's queue pairs to every rank, as the {@code Peer}s of channel.h. Those that kernels do not post to themselves
 * share one command ring for each device.
 */
final class PeerTable {
    /** A command ring, with where kernels find it and their counts for it. */
    private record Pinned(CommandRing ring, long memory, long claims) {
        long at(long offsetField) {
            return memory + ring.memory().get(JAVA_LONG, offsetField);
        }
    }

    /** The memory that requests need beside their windows. */
    record Shared(long state, long counters, long discard, LocalRegions results, RegionSet flushWords) {}

    private final GpuRoutes routes;
    private final GpuResources resources;
    private final QueuePairOptions options;
    private final Shared shared;

    /** Two to a peer: for data, and for atomics where those go another way. */
    private final List<@Nullable QueuePair> connected = new ArrayList<>();

    /** Whose they are. */
    private final List<Device> devices = new ArrayList<>();

    private final Map<Device, Pinned> rings = new HashMap<>();
    private final GpuBuffer peers;
    private boolean hasDirect;

    PeerTable(GpuRoutes routes, GpuResources resources, QueuePairOptions options, int counters, Shared shared) {
        this.routes = routes;
        this.resources = resources;
        QueuePairOptions sized = options.withDepth(Math.max(2, options.depth())); // a put and its signal go together
        boolean ringsOnGpu = routes.fabric.settings().get(GpuSettings.RINGS) == GpuSettings.RingPlace.GPU;
        if (ringsOnGpu && !wantsDirect()) {
            throw new IllegalArgumentException(
                    "GDA_GPU_DIRECT_RINGS is gpu, but the proxy posts. Set GDA_GPU_POSTING=direct too.");
        }
        this.options =
                ringsOnGpu ? sized.withGpuRings(resources::allocateRing) : wantsDirect() ? sized.forKernels() : sized;
        this.shared = shared;
        for (int peer = 0; peer < routes.size(); peer++) {
            Route route = routes.route(peer);
            connect(peer, route.data());
            if (route.atomics().equals(route.data())) {
                connected.add(null);
                devices.add(devices.getLast());
            } else {
                connect(peer, route.atomics());
            }
        }
        devices.stream().distinct().forEach(device -> attachRing(device, counters));
        CValue table = TYPES.createArray("Peer", routes.size());
        for (int peer = 0; peer < routes.size(); peer++) {
            setPeer(table.element(peer), peer);
        }
        peers = resources.upload(table);
    }

    long address() {
        return peers.address();
    }

    boolean hasDirect() {
        return hasDirect;
    }

    List<CommandRing> rings() {
        return rings.values().stream().map(Pinned::ring).toList();
    }

    /** Returns the {@code RingAddresses} of wait.h. */
    CValue ringAddresses() {
        CValue addresses = TYPES.createArray("RingAddresses", rings.size());
        int index = 0;
        for (Pinned ring : rings.values()) {
            addresses
                    .element(index++)
                    .set("memory", ring.memory)
                    .set("counters", ring.at(RingLayout.RING_COUNTERS_OFFSET));
        }
        return addresses;
    }

    /** Waits until the proxy has completed what kernels, which have ended, left with it. */
    void awaitCommands(Runnable check) {
        CValue table = download();
        Waiter waiter = routes.fabric.waiter();
        for (int index = 0; index < connected.size(); index++) {
            Pinned pinned = rings.get(deviceOf(index));
            long last = queuePairIn(table, index).field("last").get();
            for (long wait = Waiter.BEGIN; pinned != null && last != 0 && !pinned.ring.hasCompleted(index, last); ) {
                check.run();
                wait = waiter.pause(wait);
                wait = Waiter.needsReport(wait)
                        ? waiter.report(
                                wait,
                                "a kernel's commands to rank "
                                        + routes.fabric.group().jobRank(index / 2))
                        : wait;
            }
        }
    }

    /** Returns whether kernels, which have ended, have posted to a NIC and not seen the completion. */
    boolean hasUnreapedRequests() {
        CValue table = download();
        return IntStream.range(0, connected.size())
                .filter(index -> isDirect(connected.get(index)))
                .mapToObj(index -> queuePairIn(table, index))
                .anyMatch(queuePair -> queuePair.field("last").get()
                        > queuePair.field("completed").field("known").get());
    }

    /** Returns what the NICs have said of the queue pairs to a peer outside their CQEs, each led by a semicolon. */
    String diagnosis(int peer) {
        return IntStream.range(0, connected.size())
                .filter(index -> index / 2 == peer)
                .mapToObj(index -> connected.get(index) instanceof RingQueuePair direct ? direct.diagnosis() : "")
                .filter(text -> !text.isEmpty())
                .distinct()
                .map(text -> "; " + text)
                .collect(Collectors.joining());
    }

    void abort(GdaException cause) {
        connected.stream().filter(Objects::nonNull).forEach(queuePair -> queuePair.abort(cause));
    }

    private CValue download() {
        CValue table = TYPES.createArray("Peer", routes.size());
        peers.copyTo(table.memory());
        return table;
    }

    private static CValue queuePairIn(CValue table, int index) {
        return table.element(index / 2).field(index % 2 == 0 ? "data" : "atomics");
    }

    private void connect(int peer, Rail rail) {
        boolean stages = routes.stages(peer, rail, resources);
        Device device = (stages ? routes.devices.routes : routes.fabric.routes()).device(rail);
        Connections connections = stages ? routes.devices.connections : routes.fabric.connections();
        QueuePair queuePair;
        try {
            queuePair = connections.connect(peer, rail, options);
        } catch (RuntimeException e) {
            throw routes.fabric.failure().explain(e);
        }
        resources.add(() -> connections.disconnect(queuePair));
        if (wantsDirect() && !isDirect(queuePair) && !device.capabilities().copiesWithinHost()) {
            throw new GdaException(
                    "GDA_GPU_POSTING is direct, but kernels cannot write the rings of " + device
                            + (stages
                                    ? ", since GPU memory is staged on the way to rank "
                                            + routes.fabric.group().jobRank(peer)
                                            + ". Install GPUDirect, or set it to proxy."
                                    : ". That takes a provider that drives its NIC directly, with the proxy off and native atomics."));
        }
        connected.add(queuePair);
        devices.add(device);
    }

    private boolean wantsDirect() {
        return routes.fabric.settings().get(GpuSettings.POSTING) == GpuSettings.Posting.DIRECT;
    }

    private boolean isDirect(@Nullable QueuePair queuePair) {
        return queuePair instanceof RingQueuePair && wantsDirect();
    }

    private Rail railOf(int index) {
        Route route = routes.route(index / 2);
        return index % 2 == 0 ? route.data() : route.atomics();
    }

    private Device deviceOf(int index) {
        return devices.get(index);
    }

    private void attachRing(Device device, int counters) {
        List<@Nullable QueuePair> members = new ArrayList<>();
        for (QueuePair queuePair : connected) {
            members.add(deviceOf(members.size()).equals(device) && !isDirect(queuePair) ? queuePair : null);
        }
        if (members.stream().anyMatch(Objects::nonNull)) {
            int slots = Integer.highestOneBit(routes.fabric.settings().get(GpuSettings.RING) - 1) * 2;
            CommandRing ring = routes.proxyOf(device).attach(members, slots, counters);
            resources.add(ring::close);
            rings.put(
                    device,
                    new Pinned(
                            ring,
                            resources.pin(ring.memory()),
                            resources
                                    .allocate(TYPES.layout("Claims").byteSize())
                                    .address()));
        }
    }

    private void setPeer(CValue struct, int peer) {
        Route route = routes.route(peer);
        setQueuePair(struct.field("data"), 2 * peer);
        setQueuePair(struct.field("atomics"), 2 * peer + 1);
        CValue paths = struct.field("paths")
                .set("atomicsApart", connected.get(2 * peer + 1) != null)
                .set("discard", discard(route.data()))
                .set("resultKey", shared.results.key(route.data()))
                .set("atomicResultKey", shared.results.key(route.atomics()));
        GpuDevices.Place theirs = GpuDevices.of(shared.flushWords, peer, route.data());
        GpuDevices.Place own = GpuDevices.own(shared.flushWords, route.data());
        long flags = deviceOf(2 * peer + 1).capabilities().ordersAtomics() ? 0 : TYPES.constant("FENCES_SIGNALS");
        if (theirs.reach().isByNic()) {
            paths.set("flushWord", keyed(theirs));
            flags |= theirs.reach() == GpuReach.UNORDERED ? TYPES.constant("UNORDERED") : 0;
        }
        if (own.reach() == GpuReach.UNORDERED) {
            struct.set("ownWord", keyed(own)).set("sink", keyed(routes.devices.scratchOf(peer, route.data())));
            flags |= TYPES.constant("FLUSHES_GETS");
        }
        paths.set("flags", flags);
    }

    private static CValue keyed(GpuDevices.Place place) {
        return TYPES.create("KeyedAddress").set("address", place.address()).set("key", place.key());
    }

    private void setQueuePair(CValue struct, int index) {
        QueuePair queuePair = connected.get(index);
        CValue route = struct.field("route")
                .set("peer", index / 2)
                .set("state", shared.state)
                .set("counters", shared.counters);
        if (queuePair instanceof RingQueuePair direct && isDirect(direct)) {
            hasDirect = true;
            SendSide side = direct.detachSendSide();
            if (options.gpuRings() != null && side.send().gpuAddress() == 0) {
                throw new GdaException("GDA_GPU_DIRECT_RINGS is gpu, but the library of " + deviceOf(index)
                        + " keeps its rings in host memory. Set it to host.");
            }
            CValue nic = NicTable.describe(resources, side, options.depth())
                    .set("largestMessage", direct.capabilities().largestMessage())
                    .set("discard", discard(railOf(index)));
            route.set("kind", nic.field("kind"))
                    .set("depth", options.depth())
                    .set("nic", resources.upload(nic).address());
        } else if (queuePair != null) {
            Pinned pinned = Objects.requireNonNull(rings.get(deviceOf(index)));
            route.set("kind", Objects.requireNonNull(Headers.QUEUE_KINDS.get("proxy")))
                    .set("depth", pinned.ring.slots())
                    .set("claims", pinned.claims)
                    .set("ring", pinned.memory)
                    .set("commands", pinned.at(RingLayout.RING_COMMANDS_OFFSET))
                    .set("index", index)
                    .set("ringVersion", RingLayout.VERSION);
        }
    }

    private CValue discard(Rail rail) {
        return TYPES.create("KeyedAddress").set("address", shared.discard).set("key", shared.results.key(rail));
    }
}
