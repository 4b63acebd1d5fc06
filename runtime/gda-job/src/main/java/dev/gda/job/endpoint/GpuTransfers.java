package dev.gda.job.endpoint;

import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.job.fabric.AtomicMode;
import dev.gda.job.fabric.GpuDevices;
import dev.gda.job.fabric.Rail;
import dev.gda.job.fabric.Route;
import dev.gda.proxy.GpuReach;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What an endpoint does beyond posting, where GPU memory is involved. Staged memory takes queue pairs of its own. And
 * a NIC acknowledges writes before a GPU has them, so reads push them home: those that a put makes at the peer, and
 * those that a get makes on a GPU that does not order them.
 *
 * <p>Those reads are left until they are needed. Thread-safe.
 */
final class GpuTransfers {
    final List<QueuePair> staged = new CopyOnWriteArrayList<>();

    private final GpuDevices devices;
    private final int peer;
    private final Route route;
    private final QueuePairOptions sizes;
    private final int locking;
    private final Supplier<QueuePair> data;
    private final Map<Rail, QueuePair> stagedByRail = new ConcurrentHashMap<>();
    private final GpuDevices.Place discard;
    private final DueFlush puts = new DueFlush(this::push);
    private final DueFlush gets = new DueFlush(this::flush);
    private GpuDevices.@Nullable Place sink;

    /** How many reads that push have been posted, and how many of them no signal can overtake any more. */
    private final AtomicLong pushes = new AtomicLong();

    private final AtomicLong settled = new AtomicLong();

    GpuTransfers(
            GpuDevices devices, int peer, Route route, QueuePairOptions sizes, int locking, Supplier<QueuePair> data) {
        this.devices = devices;
        this.peer = peer;
        this.route = route;
        this.sizes = sizes;
        this.locking = locking;
        this.data = data;
        this.discard = devices.ownScratch(route.data());
    }

    boolean isOwnStaged(int key) {
        return isStaged(devices.findOwn(route.data(), key));
    }

    boolean isStaged(Rail rail, int remoteKey) {
        return isStaged(devices.find(peer, rail, remoteKey));
    }

    QueuePair stagedOn(Rail rail) {
        QueuePair known = stagedByRail.get(rail);
        return known != null ? known : connect(rail);
    }

    void afterPut(int remoteKey) {
        GpuDevices.Place place = devices.find(peer, route.data(), remoteKey);
        if (place != null && place.reach().isByNic()) {
            puts.note(place);
        }
    }

    /** A NIC's atomic writes to the GPU as a put does. One that goes by another NIC is out of a read's reach. */
    void afterAtomic(int remoteKey) {
        if (atomicsGoWithData()) {
            afterPut(remoteKey);
        }
    }

    void afterGet(int key) {
        GpuDevices.Place place = devices.findOwn(route.data(), key);
        if (place != null && place.reach() == GpuReach.UNORDERED) {
            gets.note(place);
        }
    }

    /**
     * Returns 0, or if the signal needs a fence, a count for {@link #settle}. A NIC's own atomic follows its writes to the
     * same GPU, if that keeps their order.
     */
    long beforeSignal(int remoteKey) {
        completeStaged();
        GpuDevices.Place last = puts.written();
        GpuDevices.Place word = atomicsGoWithData() ? devices.find(peer, route.data(), remoteKey) : null;
        if (last == null || word == null || last.reach() != GpuReach.DIRECT || !last.sharesGpuWith(word)) {
            puts.postIfDue();
        }
        long count = pushes.get();
        return count > settled.get() ? count : 0;
    }

    /**
     * Leaves only the queue pair for data to be waited for, before all puts have landed and all gets are visible. Returns a
     * count for {@link #settle}.
     */
    long beforeFlush() {
        beforeMark();
        puts.postIfDue();
        return pushes.get();
    }

    /** Notes that so many pushes have completed, or lie before a fence that later signals follow. */
    void settle(long count) {
        settled.accumulateAndGet(count, Math::max);
    }

    /** As {@link #beforeFlush}, but the puts need only have left. */
    void beforeMark() {
        completeStaged();
        gets.postIfDue();
    }

    boolean isIdle() {
        boolean idle = puts.written() == null && gets.written() == null;
        for (int i = 0; i < staged.size(); i++) {
            idle &= staged.get(i).hasCompleted(staged.get(i).mark(locking), locking);
        }
        return idle;
    }

    void disconnect(QueuePair queuePair) {
        devices.connections.disconnect(queuePair);
    }

    private boolean atomicsGoWithData() {
        return route.atomics().equals(route.data()) && devices.routes.atomicMode() == AtomicMode.ONE_NIC;
    }

    private void completeStaged() {
        for (int i = 0; i < staged.size(); i++) {
            staged.get(i).quiet(locking);
        }
    }

    private void push(GpuDevices.Place place) {
        completeStaged(); // a put from staged memory went by another queue pair
        data.get().get(discard.address(), discard.key(), place.address(), place.key(), 1, locking);
        pushes.incrementAndGet(); // only now, since whoever counts it takes it to be on the queue
    }

    /** To send a byte, the NIC must read the GPU. */
    private void flush(GpuDevices.Place own) {
        completeStaged();
        GpuDevices.Place to = sink != null ? sink : devices.scratchOf(peer, route.data());
        sink = to;
        data.get().put(own.address(), own.key(), to.address(), to.key(), 1, locking | Post.FENCE);
    }

    private synchronized QueuePair connect(Rail rail) {
        QueuePair made = stagedByRail.get(rail);
        if (made == null) {
            made = devices.connections.connect(peer, rail, sizes, staged.isEmpty());
            staged.add(made);
            stagedByRail.put(rail, made);
        }
        return made;
    }

    private static boolean isStaged(GpuDevices.@Nullable Place place) {
        return place != null && place.reach() == GpuReach.STAGED;
    }
}
