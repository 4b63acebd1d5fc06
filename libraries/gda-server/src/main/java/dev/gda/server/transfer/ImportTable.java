package dev.gda.server.transfer;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.RemoteRegion;
import dev.gda.api.concurrent.RunningClock;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Arenas;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.server.control.Rails;
import dev.gda.server.memory.BufferName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The keys that a connection has to the peer's buffers. They are fetched for the first transfer, and kept until the owner
 * or the node's limit recalls them. Guarded by the context's monitor.
 */
final class ImportTable {
    /** How many buffers may be in use at once, or a quarter as many files: each holds a descriptor at both ends. */
    private static final int MOST_IN_USE = 256;

    private static final int FILE_WEIGHT = 4;
    private static final int BUSY_MILLIS = 2;

    private final PeerContext context;
    private final Map<Long, PeerBuffer> byId = new HashMap<>();
    private final Set<PeerBuffer> toCheck = new LinkedHashSet<>();
    private int inUse;
    private boolean closed;

    ImportTable(PeerContext context) {
        this.context = context;
    }

    /** Notes one more transfer on a buffer, or returns null if too many others are in use. */
    @Nullable
    PeerBuffer tryUse(BufferName name) {
        PeerBuffer buffer = byId.get(name.id());
        if ((buffer == null || buffer.users == 0) && inUse >= MOST_IN_USE) {
            return null;
        }
        if (buffer == null) {
            boolean hasChoice = name.kind() == BufferName.Kind.GPU && context.rails.peerDevices() > 1;
            buffer = new PeerBuffer(name, hasChoice ? 0 : -1, () -> context.worker.execute(() -> recall(name.id())));
            byId.put(name.id(), buffer);
        }
        inUse += buffer.users++ == 0 ? weight(buffer) : 0;
        return buffer;
    }

    void endUse(PeerBuffer buffer) {
        if (--buffer.users == 0) {
            inUse -= weight(buffer);
            if (buffer.failure != null || !buffer.held) {
                buffer.recalled = true;
            }
        }
        if (buffer.recalled) {
            toCheck.add(buffer);
        }
    }

    /** Tells whether the keys for these lanes are there, and if not asks for them. No lanes: asks only which are near. */
    boolean hasKeys(PeerBuffer buffer, List<TransferLane> lanes, boolean forAtomics) {
        if (buffer.asking || buffer.failure != null) {
            return false;
        } else if (buffer.recalled && !buffer.fresh) {
            if (buffer.running > 0) {
                return false;
            }
            giveBack(buffer);
        }
        boolean complete = buffer.near != 0;
        long reached = 0;
        for (TransferLane lane : lanes) {
            complete &= buffer.regions.containsKey(lane.pair);
            reached |= 1L << lane.pair.there();
        }
        boolean claims = forAtomics
                && (buffer.atomicDevices & reached) == 0
                && (buffer.atomicDevices != 0 || (reached & ~buffer.atomicsAsked) != 0);
        if (claims) {
            buffer.atomicDevices = 0;
            buffer.atomicsAsked = reached;
            complete = false;
        }
        if (!complete) {
            buffer.asking = true;
            buffer.askedAt = RunningClock.nanos();
            ask(
                    buffer,
                    lanes.stream()
                            .map(lane -> lane.pair)
                            .filter(pair -> !buffer.regions.containsKey(pair))
                            .toList(),
                    claims ? reached : 0);
        }
        return complete;
    }

    /** Forgets keys that may be stale. No transfer on the buffer may be running. */
    void dropKeys(PeerBuffer buffer) {
        List<RemoteRegion> regions = regionsOf(buffer.regions);
        buffer.regions.clear();
        buffer.atomicDevices = 0;
        buffer.atomicsAsked = 0;
        if (!regions.isEmpty()) {
            context.worker.execute(() -> close(regions));
        }
    }

    /** Takes the monitor itself. */
    void recall(long id) {
        synchronized (context) {
            PeerBuffer buffer = byId.get(id);
            if (buffer != null) {
                buffer.recalled = true;
                toCheck.add(buffer);
            }
        }
        context.wake.run();
    }

    /** Gives back the recalled keys that nothing uses. Call it after each run of the queue. */
    void sweep() {
        if (toCheck.isEmpty()) {
            return;
        }
        for (PeerBuffer buffer : toCheck) {
            buffer.fresh = false;
            if (buffer.recalled && buffer.running == 0 && !buffer.asking) {
                giveBack(buffer);
                if (buffer.users == 0) {
                    byId.remove(buffer.name.id(), buffer);
                }
            }
        }
        toCheck.clear();
    }

    /** Returns what closes the regions, without the monitor. */
    Runnable close() {
        closed = true;
        List<RemoteRegion> regions = new ArrayList<>();
        for (PeerBuffer buffer : byId.values()) {
            regions.addAll(regionsOf(buffer.regions));
            buffer.regions.clear();
            limitOf(buffer).remove(buffer.recall);
        }
        byId.clear();
        return () -> close(regions);
    }

    private void giveBack(PeerBuffer buffer) {
        dropKeys(buffer);
        if (buffer.held) {
            limitOf(buffer).remove(buffer.recall);
            byte[] call = PeerCall.GIVE_BACK.begin().putLong(buffer.name.id()).toBytes();
            var _ = context.control.calls.send(call, Duration.ZERO);
        }
        buffer.held = false;
        buffer.recalled = false;
    }

    private void ask(PeerBuffer buffer, List<Rails.Pair> pairs, long forAtomics) {
        WireWriter call = PeerCall.KEYS
                .begin()
                .putLong(buffer.name.id())
                .putLong(devicesOf(pairs))
                .putLong(forAtomics);
        var _ = context.call(call)
                .whenCompleteAsync(
                        (answer, thrown) -> onAnswer(buffer, pairs, forAtomics, answer, thrown), context.worker);
    }

    private static long devicesOf(List<Rails.Pair> pairs) {
        long devices = 0;
        for (Rails.Pair pair : pairs) {
            devices |= 1L << pair.there();
        }
        return devices;
    }

    private void onAnswer(
            PeerBuffer buffer, List<Rails.Pair> pairs, long forAtomics, WireReader answer, @Nullable Throwable thrown) {
        Map<Rails.Pair, @Nullable RemoteRegion> imported = new HashMap<>();
        GdaException failure = thrown == null ? null : context.failureOf(thrown);
        long near = 0;
        long atomics = 0;
        try {
            if (failure == null && !context.isDone(answer)) {
                requireTimeLeft(buffer);
                CompletableFuture.delayedExecutor(BUSY_MILLIS, TimeUnit.MILLISECONDS, context.worker)
                        .execute(() -> ask(buffer, pairs, forAtomics));
                return;
            } else if (failure == null) {
                near = answer.getLong();
                atomics = answer.getLong();
                importAll(buffer, pairs, answer, imported);
            }
        } catch (RuntimeException e) {
            failure = context.failureOf(e);
        }
        if (failure != null && near != 0 && !buffer.importFailed) {
            // The owner may have closed the buffer, or gone, since it answered. Its next answer tells.
            buffer.importFailed = true;
            close(regionsOf(imported));
            ask(buffer, pairs, forAtomics);
        } else if (!store(buffer, near, atomics, imported, failure)) {
            close(regionsOf(imported));
        }
    }

    private void requireTimeLeft(PeerBuffer buffer) {
        Duration limit = context.node.timeout;
        if (!limit.isZero() && RunningClock.nanos() - buffer.askedAt > Waiter.nanos(limit)) {
            throw new GdaTimeoutException("Timed out after " + limit.toMillis() + " ms waiting for keys from "
                    + context.control.peer + ", which waits for other peers to give theirs back. If one of those is"
                    + " merely slow, raise GDA_TIMEOUT.");
        }
    }

    private void importAll(
            PeerBuffer buffer,
            List<Rails.Pair> pairs,
            WireReader answer,
            Map<Rails.Pair, @Nullable RemoteRegion> imported) {
        for (long left = devicesOf(pairs); left != 0; left &= left - 1) {
            byte[] descriptor = answer.getBytes();
            for (Rails.Pair pair : pairs) {
                if (pair.there() == Long.numberOfTrailingZeros(left)) {
                    imported.put(pair, importRegion(buffer, pair, descriptor));
                }
            }
        }
    }

    private @Nullable RemoteRegion importRegion(PeerBuffer buffer, Rails.Pair pair, byte[] descriptor) {
        try {
            return descriptor.length == 0
                    ? null
                    : context.rails.devices().get(pair.here()).importRegion(descriptor);
        } catch (GdaException e) {
            if (buffer.name.kind() != BufferName.Kind.GPU || !buffer.importFailed) {
                throw e;
            }
            return null; // this process has no GPU, or its driver may not map the peer's
        }
    }

    /** Returns false if the connection has ended. */
    private boolean store(
            PeerBuffer buffer,
            long near,
            long atomics,
            Map<Rails.Pair, @Nullable RemoteRegion> imported,
            @Nullable GdaException failure) {
        synchronized (context) {
            if (closed) {
                return false;
            }
            buffer.asking = false;
            buffer.importFailed = false;
            buffer.failure = failure;
            buffer.regions.putAll(imported);
            buffer.near = near == 0 ? buffer.near : near;
            buffer.atomicDevices |= atomics;
            buffer.held = true;
            buffer.fresh = true;
            buffer.recalled |= failure != null;
            toCheck.add(buffer);
            if (failure == null) {
                limitOf(buffer).add(buffer.recall);
            }
        }
        context.wake.run();
        return true;
    }

    private ImportLimit limitOf(PeerBuffer buffer) {
        return buffer.name.kind() == BufferName.Kind.FILE ? context.node.importedFiles : context.node.importedMemory;
    }

    private static int weight(PeerBuffer buffer) {
        return buffer.name.kind() == BufferName.Kind.FILE ? FILE_WEIGHT : 1;
    }

    private static List<RemoteRegion> regionsOf(Map<Rails.Pair, @Nullable RemoteRegion> byPair) {
        List<RemoteRegion> regions = new ArrayList<>();
        byPair.forEach((_, region) -> {
            if (region != null) {
                regions.add(region);
            }
        });
        return regions;
    }

    private static void close(List<RemoteRegion> regions) {
        Cleanup cleanup = new Cleanup();
        regions.forEach(region -> cleanup.run(() -> Arenas.closeEventually(region::close)));
        cleanup.finish();
    }
}
