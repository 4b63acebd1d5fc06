package dev.gda.job.fabric;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GpuMemory;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.api.SharedMemory;
import dev.gda.api.base.RegionTable;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.control.MeshGroup;
import dev.gda.proxy.GpuReach;
import dev.gda.proxy.StagingDevice;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A {@link StagingDevice} beside each of a fabric's devices, with which GPU memory is registered. Their rails are the
 * fabric's, and so are their keys unless the memory is staged. Thread-safe.
 */
public final class GpuDevices {
    /** GPU memory, as one rail names it. {@code gpu} is as from {@link StagingDevice#gpuOf(Region)}. */
    public record Place(GpuReach reach, String gpu, long address, long size, int key) {
        /** Returns whether both are known to lie on one GPU. */
        public boolean sharesGpuWith(Place other) {
            return gpu.isEmpty() ? equals(other) : gpu.equals(other.gpu);
        }
    }

    public final Routes routes;

    /** Its region sets are those of these devices. */
    public final CollectiveSetup setup;

    /** Makes the queue pairs that take staged memory. */
    public final Connections connections;

    private final SharedMemory scratch;
    private final RegionSet scratchRegions;
    private final RegionTable<Place> places = new RegionTable<>();
    private final ResourceStack resources = new ResourceStack();

    /** The members that have had to stage memory of their own. */
    private final Set<Integer> stagers = ConcurrentHashMap.newKeySet();

    private GpuDevices(
            MeshGroup group,
            Routes routes,
            CollectiveSetup plainSetup,
            SharedMemory scratch,
            RegionSet scratchRegions) {
        this.routes = routes;
        this.setup = plainSetup.over(routes);
        this.scratch = scratch;
        this.scratchRegions = scratchRegions;
        this.connections = new Connections(group, routes.devices());
        resources.add(() -> scratchRegions.close(scratch));
        routes.devices().forEach(device -> resources.add(device::close));
        resources.add(connections::stopServing);
        resources.add(group.member()
                .membership
                .watch(failed -> connections.abort(failed, failed.rank() == group.member().rank)));
    }

    /** Collective. Members ask for queue pairs only after the next collective, which exposes some memory. */
    static GpuDevices open(String call, MeshGroup group, Routes plain, CollectiveSetup setup, Settings settings) {
        SharedMemory scratch = SharedMemory.reserve(Long.BYTES);
        try {
            RegionSet regions =
                    setup.expose(call, device -> device.register(scratch, 0, Long.BYTES, Set.of(Access.WRITE)));
            List<Device> staging = List.copyOf(StagingDevice.beside(plain.devices(), settings));
            return new GpuDevices(group, new Routes(plain, staging), setup, scratch, regions);
        } catch (RuntimeException e) {
            throw Cleanup.after(e, scratch::close);
        }
    }

    /** Registers memory with every device that can take it, and tells all members. Collective. */
    public RegionSet expose(String call, GpuMemory memory) {
        RegionSet regions = setup.expose(
                call, device -> device.capabilities().gpuMemory() ? device.register(memory, Access.ALL) : null);
        try {
            List<WireReader> all = setup.agree(call, () -> new WireWriter().putBoolean(isStaged(regions)));
            IntStream.range(0, all.size())
                    .filter(rank -> all.get(rank).getBoolean())
                    .forEach(stagers::add);
            return regions;
        } catch (RuntimeException e) {
            throw Cleanup.after(e, regions::close);
        }
    }

    /** Returns whether a context may make staged connections to a peer. A neighbour's memory may turn out not to open. */
    boolean mayStage(int rank, int peer) {
        return stagers.contains(rank)
                || stagers.contains(peer)
                || (peer != rank && routes.hostOf(peer) == routes.hostOf(rank));
    }

    /** Registers exposed memory once more with the NICs that reach it, for writes with relaxed ordering. Collective. */
    public RegionSet exposeRelaxed(String call, RegionSet strict, GpuMemory memory) {
        return setup.expose(call, device -> {
            int index = routes.devices().indexOf(device);
            return own(strict, new Rail(index, index)).reach.isByNic()
                    ? device.register(memory, Set.of(Access.WRITE, Access.RELAXED))
                    : null;
        });
    }

    /** Returns the key for puts that need no order among themselves, which is the strict one where no NIC writes. */
    public static int relaxedKey(RegionSet strict, RegionSet relaxed, int peer, Rail rail) {
        Place usual = of(strict, peer, rail);
        Place faster = usual.reach.isByNic() ? of(relaxed, peer, rail) : usual;
        return faster.reach.isByNic() ? faster.key : usual.key;
    }

    /** Returns this rank's part of a set from {@link #setup}. */
    public static Place own(RegionSet regions, Rail rail) {
        Region region = Objects.requireNonNull(regions.local().on(rail));
        return new Place(
                StagingDevice.reachOf(region),
                StagingDevice.gpuOf(region),
                region.address(),
                region.size(),
                region.key());
    }

    /** Returns a peer's part of a set from {@link #setup}. */
    public static Place of(RegionSet regions, int peer, Rail rail) {
        RemoteRegion region = regions.of(peer).on(rail);
        return new Place(
                StagingDevice.reachOf(region),
                StagingDevice.gpuOf(region),
                region.address(),
                region.size(),
                region.key());
    }

    /** Returns a word of host memory for reads that only serve to flush. */
    public Place ownScratch(Rail rail) {
        return new Place(
                GpuReach.HOST,
                "",
                scratch.segment().address(),
                Long.BYTES,
                scratchRegions.local().key(rail));
    }

    /** Returns a word of a peer's host memory for writes that only serve to flush. */
    public Place scratchOf(int peer, Rail rail) {
        RemoteRegion region = scratchRegions.of(peer).on(rail);
        return new Place(GpuReach.HOST, "", region.address(), Long.BYTES, region.key());
    }

    /** Lets {@link #findOwn} find this rank's part of a set, until that closes. */
    public void noteOwn(RegionSet regions) {
        for (int device = 0; device < routes.devices().size(); device++) {
            Rail rail = new Rail(device, device);
            if (regions.local().on(rail) != null) {
                note(regions, ownerOf(-1, rail), own(regions, rail));
            }
        }
    }

    /** Lets {@link #find} find a peer's part of a set, until that closes. */
    public void note(RegionSet regions, int peer) {
        Route route = routes.to(peer);
        Stream.of(route.data(), route.atomics())
                .distinct()
                .forEach(rail -> note(regions, ownerOf(peer, rail), of(regions, peer, rail)));
    }

    /** Returns null for host memory. It neither locks nor allocates. */
    public @Nullable Place findOwn(Rail rail, int key) {
        return places.find(ownerOf(-1, rail), key);
    }

    /** As {@link #findOwn}, for a peer's memory. */
    public @Nullable Place find(int peer, Rail rail, int key) {
        return places.find(ownerOf(peer, rail), key);
    }

    void close() {
        resources.close();
    }

    private boolean isStaged(RegionSet regions) {
        return IntStream.range(0, routes.devices().size())
                .mapToObj(device -> regions.local().on(new Rail(device, device)))
                .anyMatch(region -> region != null && StagingDevice.reachOf(region) == GpuReach.STAGED);
    }

    private void note(RegionSet regions, long owner, Place place) {
        if (place.size > 0) {
            places.add(owner, place.key, place);
            regions.beforeClose(() -> places.remove(owner, place.key, place));
        }
    }

    private static long ownerOf(int peer, Rail rail) {
        return (long) peer << Integer.SIZE | rail.device() << Short.SIZE | (peer < 0 ? 0 : rail.peerDevice());
    }
}
