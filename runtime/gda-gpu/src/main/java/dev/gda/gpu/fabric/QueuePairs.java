package dev.gda.gpu.fabric;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Setting;
import dev.gda.api.concurrent.Waiter;
import dev.gda.gpu.GpuBuffer;
import dev.gda.job.fabric.LocalRegions;
import dev.gda.job.fabric.Path;
import dev.gda.job.fabric.RegionSet;
import dev.gda.job.fabric.Route;
import dev.gda.proxy.CommandRing;
import dev.gda.proxy.layout.RingLayout;
import dev.gda.ring.RingQueuePair;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A context's queue pairs to every rank, as the {@code Peer}s of channel.h. Those that kernels do not post to themselves
 * share one command ring for each device.
 */
final class QueuePairs {
    /** Who writes a NIC's ring. */
    enum Posting {
        PROXY,
        DIRECT
    }

    static final Setting<Posting> POSTING = Setting.choice("gpu.posting", Posting.PROXY);

    /** How many commands a ring holds. It is rounded up to a power of two. */
    static final Setting<Integer> SLOTS = Setting.integer("gpu.ring", 4096, 2, RingLayout.MAX_SLOTS);

    /** The names of {@code gda::QueueKind}, from 1. */
    static final List<String> KINDS = List.of("mapped", "proxy", "mlx5", "bnxt", "ionic");

    private static final int QUEUE_PAIR_BYTES = 128;
    private static final int PEER_BYTES = 3 * QUEUE_PAIR_BYTES;
    private static final int LAST_WORD = 12;
    private static final int CLAIMS_BYTES = 256;

    /** A command ring, with where kernels find it and their counts for it. */
    private record Pinned(CommandRing ring, long memory, long claims) {
        long at(long offsetField) {
            return memory + ring.memory().get(JAVA_LONG, offsetField);
        }
    }

    /** The memory that requests need beside their windows. */
    record Shared(long watch, long counters, long discard, LocalRegions results, RegionSet gpuWords) {}

    private final GpuFabric owner;
    private final Holdings holdings;
    private final QueuePairOptions options;
    private final Shared shared;

    /** Two to a peer: for data, and for atomics where those go another way. */
    private final List<@Nullable QueuePair> connected = new ArrayList<>();

    private final Map<Device, Pinned> rings = new HashMap<>();
    private final GpuBuffer peers;
    private boolean direct;

    QueuePairs(GpuFabric owner, Holdings holdings, QueuePairOptions options, int counters, Shared shared) {
        this.owner = owner;
        this.holdings = holdings;
        this.options = options.withDepth(Math.max(2, options.depth())); // a put and its signal go together
        this.shared = shared;
        for (int peer = 0; peer < owner.size(); peer++) {
            Route route = owner.route(peer);
            connected.add(connect(peer, route.data()));
            connected.add(route.atomics().equals(route.data()) ? null : connect(peer, route.atomics()));
        }
        owner.fabric.devices().forEach(device -> attachRing(device, counters));
        Words table = new Words();
        for (int peer = 0; peer < owner.size(); peer++) {
            addPeer(table, peer);
        }
        peers = holdings.allocate((long) owner.size() * PEER_BYTES);
        peers.copyFrom(MemorySegment.ofArray(table.toArray()));
    }

    static int kindOf(RingQueuePair queuePair) {
        return KINDS.indexOf(queuePair.device().family()) + 1;
    }

    long address() {
        return peers.address();
    }

    boolean hasDirect() {
        return direct;
    }

    List<CommandRing> rings() {
        return rings.values().stream().map(Pinned::ring).toList();
    }

    /** Returns the {@code RingAddresses} of watch.h. */
    Words ringAddresses() {
        Words addresses = new Words();
        rings.values().forEach(ring -> addresses.add(ring.memory, ring.at(RingLayout.RING_COUNTERS_OFFSET)));
        return addresses;
    }

    /** Waits until the proxy has completed what kernels, which have ended, left with it. */
    void awaitCommands(Runnable check) {
        long[] table = new long[owner.size() * PEER_BYTES / Long.BYTES];
        peers.copyTo(MemorySegment.ofArray(table));
        Waiter waiter = owner.fabric.waiter();
        for (int index = 0; index < connected.size(); index++) {
            Pinned pinned = rings.get(deviceOf(index));
            long last = table[(index / 2 * PEER_BYTES + index % 2 * QUEUE_PAIR_BYTES) / Long.BYTES + LAST_WORD];
            for (long wait = Waiter.BEGIN; pinned != null && last != 0 && !pinned.ring.hasCompleted(index, last); ) {
                check.run();
                wait = waiter.pause(wait);
                wait = Waiter.needsReport(wait)
                        ? waiter.report(
                                wait,
                                "a kernel's commands to rank "
                                        + owner.fabric.group().jobRank(index / 2))
                        : wait;
            }
        }
    }

    private QueuePair connect(int peer, Path path) {
        QueuePair queuePair = owner.fabric.connect(peer, path, options);
        holdings.add(() -> owner.fabric.disconnect(queuePair));
        Device device = owner.device(path);
        if (wantsDirect()
                && !(queuePair instanceof RingQueuePair)
                && !device.provider().equals("shm")) {
            throw new GdaException("GDA_GPU_POSTING is direct, but kernels cannot write the rings of " + device
                    + ". That takes the mlx5, bnxt or ionic provider, with the proxy off and native atomics.");
        }
        return queuePair;
    }

    private boolean wantsDirect() {
        return owner.fabric.settings().get(POSTING) == Posting.DIRECT;
    }

    private boolean isDirect(@Nullable QueuePair queuePair) {
        return queuePair instanceof RingQueuePair && wantsDirect();
    }

    private Path pathOf(int index) {
        Route route = owner.route(index / 2);
        return index % 2 == 0 ? route.data() : route.atomics();
    }

    private Device deviceOf(int index) {
        return owner.device(pathOf(index));
    }

    private void attachRing(Device device, int counters) {
        List<@Nullable QueuePair> members = new ArrayList<>();
        for (QueuePair queuePair : connected) {
            members.add(deviceOf(members.size()).equals(device) && !isDirect(queuePair) ? queuePair : null);
        }
        if (members.stream().anyMatch(Objects::nonNull)) {
            int slots = Integer.highestOneBit(owner.fabric.settings().get(SLOTS) - 1) * 2;
            CommandRing ring = owner.proxyOf(device).attach(members, slots, counters);
            holdings.add(ring::close);
            rings.put(
                    device,
                    new Pinned(
                            ring,
                            holdings.pin(ring.memory()),
                            holdings.allocate(CLAIMS_BYTES).address()));
        }
    }

    private void addPeer(Words table, int peer) {
        Route route = owner.route(peer);
        addQueuePair(table, 2 * peer);
        addQueuePair(table, 2 * peer + 1);
        RemoteRegion gpuWord = owner.isNicToGpu(peer, route.data()) ? shared.gpuWords.remote(peer, route.data()) : null;
        table.add(connected.get(2 * peer + 1) == null ? 0 : 1)
                .place(gpuWord == null ? 0 : gpuWord.address(), gpuWord == null ? 0 : gpuWord.key())
                .place(shared.discard, shared.results.key(route.data()))
                .pair(shared.results.key(route.data()), shared.results.key(route.atomics()))
                .align(PEER_BYTES);
    }

    private void addQueuePair(Words table, int index) {
        QueuePair queuePair = connected.get(index);
        if (queuePair instanceof RingQueuePair nic && isDirect(nic)) {
            direct = true;
            table.add(kindOf(nic), index / 2, shared.watch, options.depth(), shared.counters)
                    .add(NicTable.upload(holdings, nic, options, shared.discard, shared.results.key(pathOf(index))));
        } else if (queuePair != null) {
            Pinned pinned = Objects.requireNonNull(rings.get(deviceOf(index)));
            table.add(KINDS.indexOf("proxy") + 1, index / 2, shared.watch, pinned.ring.slots(), shared.counters, 0)
                    .add(pinned.claims, pinned.memory, pinned.at(RingLayout.RING_COMMANDS_OFFSET), index)
                    .add(pinned.ring.memory().get(JAVA_INT, RingLayout.RING_VERSION));
        } else {
            table.add(0);
        }
        table.align(QUEUE_PAIR_BYTES);
    }
}
