package dev.gda.job.fabric;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.api.concurrent.WaitWatcher;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.failure.Failures;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.Group;
import dev.gda.job.control.MeshGroup;
import dev.gda.job.control.ThreadRanks;
import dev.gda.proxy.ProxyDevice;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The data plane of a {@link Group}: devices that all members agreed on, a route to each, memory that all can reach, and
 * queue pairs on demand. Ranks are the group's. Thread-safe, but for the collective calls.
 */
public final class Fabric implements AutoCloseable {
    // A data path can see a death a moment before the control links do.
    private static final long FAILURE_NEWS_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

    private final MeshGroup group;
    private final List<Device> devices;
    private final boolean pinsMemory;
    private final Route[] routes;
    private final AtomicMode atomicMode;
    private final Waiter waiter;
    private final Connections connections;
    private final Parting parting;
    private final List<Runnable> endWatchers = new CopyOnWriteArrayList<>();
    private final List<Runnable> closers = new CopyOnWriteArrayList<>();
    private final Runnable stopWatching;
    private final Runnable stopWatchingStalls;
    private volatile @Nullable RuntimeException end;

    private Fabric(MeshGroup group, List<Device> opened, Topology topology) {
        this.group = group;
        this.pinsMemory =
                opened.stream().anyMatch(device -> !device.capabilities().mapsPeers());
        this.atomicMode = topology.mode();
        // In place, so that whoever closes these after a failure stops the proxies too.
        opened.replaceAll(device -> ProxyDevice.wrapIfNeeded(
                device, settings(), topology.emulates(device.capabilities().mapsPeers())));
        this.devices = List.copyOf(opened);
        this.routes = new Route[group.size()];
        for (int peer = 0; peer < routes.length; peer++) {
            routes[peer] = topology.route(group.rank(), peer);
        }
        Waiter driving = Waiter.driving(settings().get(Settings.TIMEOUT), devices);
        // Where all are mapped, no proxy or progress thread needs a core.
        boolean coreEach = routes.length <= Runtime.getRuntime().availableProcessors()
                && Arrays.stream(routes).allMatch(Route::mapped);
        this.waiter = coreEach ? driving.withOwnCore() : driving;
        this.stopWatchingStalls = group.job().watchForStalls(waiter);
        this.connections = new Connections(group, devices);
        this.parting = new Parting(group, waiter);
        this.stopWatching = group.job().watch(this::failed);
    }

    /** Opens the fabric. Collective; if it fails on one member, it fails on all. */
    public static Fabric open(Group members) {
        MeshGroup group = (MeshGroup) members;
        return ScopedValue.where(WaitWatcher.OPENING, group.job().waitWatcher()).call(() -> openDevices(group));
    }

    private static Fabric openDevices(MeshGroup group) {
        List<Device> opened = new ArrayList<>();
        Fabric fabric = null;
        try {
            ProviderChoice choice = new ProviderChoice(group, opened);
            fabric = new Fabric(group, opened, choice.choose());
            if (group.rank() == 0) {
                LoggerFactory.getLogger(Fabric.class)
                        .info("Using {} Atomics: {}.", choice.summary(), fabric.atomicMode);
            }
            // Nobody may ask for a queue pair before all serve.
            group.allGather("opening the fabric", new byte[0]);
            return fabric;
        } catch (RuntimeException e) {
            if (fabric != null) {
                Cleanup.after(e, fabric::close);
            }
            opened.forEach(device -> Cleanup.after(e, device::close));
            throw e;
        }
    }

    /** Gives an unchecked exception as it is, throws an error, and wraps anything else, as {@code Job.launch} does. */
    public static RuntimeException unchecked(Throwable failure) {
        return ThreadRanks.unchecked(failure);
    }

    public Group group() {
        return group;
    }

    /** Makes a group of some of a group's members. They make the subgroups of one parent in the same order. */
    public static Group subgroup(Group parent, int[] jobRanks) {
        return ((MeshGroup) parent).subgroup(Arrays.stream(jobRanks).boxed().toList());
    }

    public Settings settings() {
        return group.job().settings();
    }

    public List<Device> devices() {
        return devices;
    }

    public Route route(int peer) {
        return routes[peer];
    }

    public AtomicMode atomicMode() {
        return atomicMode;
    }

    /** Returns whether registering may pin pages, so that they are taken at once and cannot be discarded. */
    public boolean pinsMemory() {
        return pinsMemory;
    }

    /** Returns a name that is equal for members that share a host. */
    public String host(int peer) {
        return group.job().host(group.jobRank(peer));
    }

    /**
     * Runs a step on every member and gathers the results. Collective: all throw if the step throws on any, or if they
     * give different texts for {@code call}, which should therefore hold the arguments that must agree.
     */
    public List<WireReader> agree(String call, Supplier<WireWriter> step) {
        return group.agree(call, step);
    }

    /** Throws on all members unless each host can spare the {@code bytes} that its members give. Collective. */
    public void requireMemory(String call, long bytes) {
        group.job().memory().require(group, call, bytes);
    }

    /** Has {@link #requireMemory} count memory that was granted and is not yet touched, until the result is run. */
    public Runnable countUntouched(LongSupplier bytes) {
        return group.job().memory().count(bytes);
    }

    /** Registers memory for this rank's own use. {@code register} runs once per device, and may skip one with null. */
    public LocalRegions register(Function<Device, @Nullable Region> register) {
        return new LocalRegions(devices, register);
    }

    /** As {@link #register}, and tells all members. Collective, like {@link #agree}. */
    public RegionSet expose(String call, Function<Device, @Nullable Region> register) {
        return expose(group, call, register);
    }

    /** As {@link #expose(String, Function)}, among some of the members. The result takes the fabric's ranks. */
    public RegionSet expose(Group among, String call, Function<Device, @Nullable Region> register) {
        AtomicReference<@Nullable LocalRegions> made = new AtomicReference<>();
        try {
            List<WireReader> all = ((MeshGroup) among).agree(call, () -> {
                LocalRegions local = register(register);
                made.set(local);
                return new WireWriter().putBytes(local.describe().toBytes());
            });
            byte[][] descriptors = new byte[group.size()][0];
            for (int rank = 0; rank < all.size(); rank++) {
                descriptors[group.rankOf(among.jobRank(rank))] = all.get(rank).getBytes();
            }
            return new RegionSet(this, Objects.requireNonNull(made.get()), List.of(descriptors));
        } catch (RuntimeException e) {
            LocalRegions local = made.get();
            if (local != null) {
                local.close();
            }
            throw e;
        }
    }

    /** Makes a new queue pair to a member, this rank included. Not collective. It fails when that member does. */
    public QueuePair connect(int peer, Path path, QueuePairOptions options) {
        try {
            return connections.connect(group.jobRank(peer), path, options);
        } catch (RuntimeException e) {
            throw explain(e);
        }
    }

    /** Closes a queue pair from {@link #connect}, at both ends. */
    public void disconnect(QueuePair queuePair) {
        connections.disconnect(queuePair);
    }

    /** Returns the waiter for waits on peers that have no time limit of their own. */
    public Waiter waiter() {
        return waiter;
    }

    /** Throws if a member has failed, or this is closed. Every wait on memory calls it at each step. */
    public void check() {
        RuntimeException ended = end;
        if (ended != null) {
            throw Failures.here(ended);
        }
    }

    /** Returns whether {@link #check} throws. */
    public boolean hasEnded() {
        return end != null;
    }

    /** Runs {@code watcher} when {@link #check} starts to throw, at once if it has. It must not wait. */
    public void onEnd(Runnable watcher) {
        endWatchers.add(watcher);
        if (end != null) {
            watcher.run();
        }
    }

    /** Has stall reports say which locks each thread holds, until this closes. {@code held} names them, and must not wait. */
    public void reportLocks(Supplier<Map<Thread, String>> held) {
        beforeClose(group.job().reportLocks(held));
    }

    /** Has {@link #close} run {@code step} once, while the devices are still open. */
    public void beforeClose(Runnable step) {
        closers.add(step);
    }

    /** Returns whether a member has closed its job. It completed its own operations first. */
    public boolean hasClosed(int peer) {
        return group.job().isClosing(group.jobRank(peer));
    }

    /** Fails the job because {@code peer} {@link #hasClosed} while {@code call} needs it, and returns what to throw. */
    public PeerFailedException closedEarly(int peer, String call) {
        return group.closedEarly(group.jobRank(peer), call);
    }

    /** Returns the member's failure that is behind an error from a device, if there is one, or else that error. */
    public RuntimeException explain(RuntimeException error) {
        boolean peerMayBeGone = switch (error) {
            case PeerFailedException failed -> failed.rank() == PeerFailedException.NO_RANK;
            case PostFailedException post -> post.status() != Status.LOCAL_PROTECTION;
            default ->
                error.getClass() == GdaException.class
                        && !Thread.currentThread().isInterrupted();
        };
        long start = System.nanoTime();
        while (peerMayBeGone && end == null && System.nanoTime() - start < FAILURE_NEWS_NANOS) {
            LockSupport.parkNanos(FAILURE_NEWS_NANOS / 100);
        }
        RuntimeException ended = end;
        if (ended == null || !(error instanceof GdaException || error instanceof IllegalStateException)) {
            return error;
        }
        RuntimeException explained = Failures.here(ended);
        explained.addSuppressed(error);
        return explained;
    }

    /**
     * Waits until no member needs this rank's memory any more: all have called this, or one has failed. For a fabric that
     * closes before its job does. Collective; if the others are stuck waiting instead, this rank fails.
     */
    public void leave(String call) {
        parting.leave(call);
    }

    /** As {@link #agree}, for a {@code close}, which an exception may have led to: see {@link #leave}. */
    public void part(String call, Runnable step) {
        parting.meet(
                call,
                () -> agree(call, () -> {
                    step.run();
                    return new WireWriter();
                }));
    }

    /** As {@link #part}, for a {@code close} that waits with {@link #waiter}: it calls this now and then. */
    public void failIfAllAreStuck(String call) {
        parting.failIfAllAreStuck(call);
    }

    /** Closes the devices, with all their queue pairs and regions. The caller sees to it that no peer needs them. */
    @Override
    public void close() {
        stopWatching.run();
        stopWatchingStalls.run();
        endWith(new IllegalStateException("This job is closed"));
        connections.stopServing();
        parting.stopServing();
        Cleanup cleanup = new Cleanup();
        closers.forEach(cleanup::run);
        closers.clear();
        devices.forEach(device -> cleanup.run(device::close));
        cleanup.finish();
    }

    private void failed(PeerFailedException failure) {
        if (group.rankOf(failure.rank()) >= 0) {
            endWith(failure);
            connections.abort(failure, failure.rank() == group.job().rank());
        }
    }

    private void endWith(RuntimeException cause) {
        synchronized (this) {
            if (end != null) {
                return;
            }
            end = cause;
        }
        endWatchers.forEach(Runnable::run);
    }
}
