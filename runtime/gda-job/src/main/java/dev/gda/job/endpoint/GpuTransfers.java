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
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What an endpoint does beyond posting, where GPU memory is involved. Staged memory takes queue pairs of its own. And
 * a NIC acknowledges writes before a GPU has them, so reads push them home: those that a put makes at the peer, and
 * those that a get makes on a GPU that does not order them.
 *
 * <p>A serialized context leaves those reads until they are needed. Threads that post at once have them follow each
 * transfer, and so share no state but {@link #pushed}, which only ever turns true.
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
    private GpuDevices.@Nullable Place sink;
    private GpuDevices.@Nullable Place written;
    private GpuDevices.@Nullable Place fetchedInto;

    /** Whether a read that pushes may be in flight, which a signal must not overtake. */
    private volatile boolean pushed;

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
        if (place == null || !place.reach().isByNic()) {
            return;
        }
        if (locking != Post.DEFAULT) {
            push(place);
        } else if (!place.equals(written)) {
            pushPuts(); // two windows may lie on two GPUs
            written = place;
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
        if (place == null || place.reach() != GpuReach.UNORDERED) {
            return;
        }
        if (locking != Post.DEFAULT) {
            flush(place);
        } else if (!place.equals(fetchedInto)) {
            flushGets();
            fetchedInto = place;
        }
    }

    /** Returns whether the signal needs a fence. A NIC's own atomic follows its writes to the same, ordered GPU. */
    boolean beforeSignal(int remoteKey) {
        completeStaged();
        GpuDevices.Place last = written;
        boolean follows =
                last != null && last.reach() == GpuReach.DIRECT && last.key() == remoteKey && atomicsGoWithData();
        if (!follows) {
            pushPuts();
        }
        return pushed;
    }

    /** Leaves only the queue pair for data to be waited for, before all puts have landed and all gets are visible. */
    void beforeFlush() {
        beforeMark();
        pushPuts();
    }

    void afterFlush() {
        if (locking == Post.DEFAULT) {
            pushed = false;
        }
    }

    /** As {@link #beforeFlush}, but the puts need only have left. */
    void beforeMark() {
        completeStaged();
        flushGets();
    }

    boolean isIdle() {
        boolean idle = written == null && fetchedInto == null;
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

    private void pushPuts() {
        if (written != null) {
            push(written);
            written = null;
        }
    }

    private void flushGets() {
        if (fetchedInto != null) {
            flush(fetchedInto);
            fetchedInto = null;
        }
    }

    private void push(GpuDevices.Place place) {
        completeStaged(); // a put from staged memory went by another queue pair
        pushed = true;
        data.get().get(discard.address(), discard.key(), place.address(), place.key(), 1, locking);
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
            made = devices.connections.connect(peer, rail, sizes);
            staged.add(made);
            stagedByRail.put(rail, made);
        }
        return made;
    }

    private static boolean isStaged(GpuDevices.@Nullable Place place) {
        return place != null && place.reach() == GpuReach.STAGED;
    }
}
