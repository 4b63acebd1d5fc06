package dev.gda.job.fabric;

import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Libc;
import dev.gda.job.Group;
import dev.gda.job.Job;
import dev.gda.job.control.DeadlockCheck;
import dev.gda.job.control.Member;
import dev.gda.job.control.MeshGroup;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The data plane of a {@link Group}, on devices that all members agreed on. Ranks are the group's. Thread-safe. */
public final class Fabric implements AutoCloseable {
    private final Group group;
    private final RoutePlan plan;
    private final Routes routes;
    private final FailureState failure;
    private final CollectiveSetup setup;
    private final Connections connections;
    private final Waiter waiter;
    private final ResourceStack resources;

    /** Plain, since whoever has a window in GPU memory has seen this set. */
    private @Nullable GpuDevices gpuDevices;

    private Fabric(Group group, RoutePlan plan, Routes routes, ResourceStack resources) {
        MeshGroup control = group.control();
        Member member = control.member();
        this.group = group;
        this.plan = plan;
        this.routes = routes;
        this.resources = resources;
        this.failure = new FailureState(control);
        this.waiter = suitedToCores(Waiter.driving(settings().get(Settings.TIMEOUT), routes.devices())
                .watchedBy(member.stalls));
        DeadlockCheck.Scope closes =
                member.deadlocks.scope(control.newName(), control.jobRanks(), waiter::stalledNanos);
        resources.add(closes::close);
        this.setup = new CollectiveSetup(control, routes, failure, closes);
        this.connections = new Connections(control, routes.devices());
        resources.add(member.membership.watch(failed -> {
            if (control.rankOf(failed.rank()) >= 0) {
                failure.endWith(failed);
                connections.abort(failed, failed.rank() == member.rank);
            }
        }));
    }

    /** Opens the fabric. Collective; if it fails on one member, it fails on all. */
    public static Fabric open(Group group) {
        List<Device> opened = new ArrayList<>();
        ResourceStack resources = new ResourceStack();
        resources.add(() -> {
            Cleanup cleanup = new Cleanup();
            opened.forEach(device -> cleanup.run(device::close));
            cleanup.finish();
        });
        Fabric fabric = null;
        try {
            RoutePlan plan = new RoutePlan(group.control(), opened);
            Routes routes = new Routes(
                    opened,
                    plan.topology,
                    group.rank(),
                    group.size(),
                    group.job().settings());
            fabric = new Fabric(group, plan, routes, resources);
            // Nobody may ask for a queue pair before all serve.
            group.control().barrier("opening the fabric");
            return fabric;
        } catch (RuntimeException e) {
            throw fabric == null ? resources.closeAfter(e) : Cleanup.after(e, fabric::close);
        }
    }

    public Group group() {
        return group;
    }

    public Settings settings() {
        return group.job().settings();
    }

    public Routes routes() {
        return routes;
    }

    /**
     * Returns the route to each member for data between GPUs: by the NIC nearest to each end's. They are the {@link
     * #routes} unless a rank has opened another GPU than the one with its local index. Collective.
     */
    public GpuWays routesBetweenGpus(String call, String ownPciAddress) {
        failure.check();
        return plan.betweenGpus(call, ownPciAddress);
    }

    public FailureState failure() {
        return failure;
    }

    public CollectiveSetup setup() {
        return setup;
    }

    public Connections connections() {
        return connections;
    }

    /** Returns the devices for GPU memory. Collective, as the calls of {@link #setup} are. */
    public GpuDevices openGpuDevices(String call) {
        if (gpuDevices == null) {
            gpuDevices =
                    resources.add(GpuDevices.open(call, group.control(), routes, setup, settings()), GpuDevices::close);
        }
        return gpuDevices;
    }

    /** Returns null as long as the fabric has had no GPU memory. */
    public @Nullable GpuDevices gpuDevices() {
        return gpuDevices;
    }

    /** Returns how many of the job's ranks are on this host, in the group or not, this one included. */
    public long ranksOnHost() {
        Job job = group.job();
        String host = job.host(job.rank());
        return IntStream.range(0, job.size())
                .filter(rank -> job.host(rank).equals(host))
                .count();
    }

    /** Returns the waiter for waits on peers that have no time limit of their own. */
    public Waiter waiter() {
        return waiter;
    }

    /** Has stall reports say which locks each thread holds, until this closes. {@code held} names them, and must not wait. */
    public void reportLocks(Supplier<Map<Thread, String>> held) {
        beforeClose(group.control().member().stalls.reportLocks(held));
    }

    /** Has {@link #close} run {@code step} once, while the devices are still open. */
    public void beforeClose(Runnable step) {
        resources.add(step);
    }

    /** Closes the devices, with all their queue pairs and regions. The caller sees to it that no peer needs them. */
    @Override
    public void close() {
        failure.markClosed();
        connections.stopServing();
        resources.close();
    }

    private Waiter suitedToCores(Waiter driving) {
        int usable = Runtime.getRuntime().availableProcessors();
        if (group.size() <= usable) {
            return IntStream.range(0, group.size()).allMatch(routes::needsNoThread) ? driving.withOwnCore() : driving;
        }
        long here = ranksOnHost();
        // A launcher may have bound each rank to a core of its own, so only the host's count tells.
        return here > usable && here > Libc.call("get_nprocs") ? driving.withSharedCore() : driving;
    }
}
