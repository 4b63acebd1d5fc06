package dev.gda.shmem.core;

import dev.gda.api.Access;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.ArenaWatch;
import dev.gda.api.os.Arenas;
import dev.gda.api.os.FileBacking;
import dev.gda.job.CheckFailedException;
import dev.gda.job.Job;
import dev.gda.job.check.Checker;
import dev.gda.job.endpoint.EndpointRegistry;
import dev.gda.job.endpoint.Threading;
import dev.gda.job.fabric.AtomicMode;
import dev.gda.job.fabric.DescriptorCheck;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.LocalRegions;
import dev.gda.shmem.collective.CollectiveResources;
import dev.gda.shmem.collective.Collectives;
import dev.gda.shmem.collective.WaitHook;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.memory.LocalKeys;
import dev.gda.shmem.memory.ScratchPool;
import dev.gda.shmem.transport.CheckedHeap;
import dev.gda.shmem.transport.LockedInts;
import dev.gda.shmem.transport.RemoteOps;
import dev.gda.shmem.transport.Transfers;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** What one PE's contexts and teams share, and the order in which all of it ends. Thread-safe. */
public final class ShmemEngine {
    public final Job job;
    public final Fabric fabric;
    public final Heap heap;
    public final EndpointRegistry endpoints;
    public final CollectiveResources forTeams;
    public final @Nullable LockedInts lockedInts;

    /** Null unless the check is on. */
    public final @Nullable CheckedHeap check;

    public final LocalKeys keys = new LocalKeys();
    private final ResourceStack resources = new ResourceStack();

    /** Each registered file, with what ends the watch on its arena. */
    private final Map<FileBacking, Runnable> files = new ConcurrentHashMap<>();

    private final boolean allMapped;

    /** Each open context, with its team. */
    private final Map<Transfers, Collectives> contexts = new ConcurrentHashMap<>();

    private volatile boolean closing;
    private volatile boolean unmapping;

    /** Collective. */
    public ShmemEngine(Job job) {
        this.job = job;
        this.fabric = resources.add(Fabric.open(job.world()), Fabric::close);
        this.endpoints = new EndpointRegistry(fabric);
        resources.add(() -> files.keySet().forEach(this::closeFile));
        this.allMapped = fabric.routes().allMapped();
        try {
            this.heap = new Heap(fabric, keys);
            resources.add(heap.space()::close);
            Checker checker = Checker.of(fabric);
            this.check =
                    checker == null ? null : resources.add(new CheckedHeap(checker, fabric, heap), CheckedHeap::close);
            this.lockedInts = fabric.routes().atomicMode() == AtomicMode.ONE_NIC
                    ? resources.add(new LockedInts(fabric, keys), LockedInts::close)
                    : null;
            ScratchPool scratch = resources.add(new ScratchPool(fabric, keys), ScratchPool::close);
            RemoteOps remote = resources.add(newRemoteOps(true), RemoteOps::close);
            this.forTeams = new CollectiveResources(fabric, heap, scratch, remote, endpoints, new WaitHook());
            if (mappedPes().length < job.size()) {
                fabric.setup().runOnAll("reserving staging memory", remote::reserveStaging);
            }
            // For the default context and the teams' own.
            DescriptorCheck.requireOnAll(fabric, "open OpenSHMEM", 2, true);
        } catch (RuntimeException e) {
            throw resources.closeAfter(e);
        }
        fabric.failure().onEnd(this::ended);
    }

    /** Returns the PEs that loads and stores reach, this one included. */
    public int[] mappedPes() {
        return IntStream.range(0, job.size())
                .filter(pe -> pe == job.rank() || fabric.routes().to(pe).mapped())
                .toArray();
    }

    /** Returns whether puts to all these PEs are plain stores. */
    public boolean storesReach(int[] pes) {
        for (int pe : pes) {
            if (heap.space().mapping(pe) == null) {
                return false;
            }
        }
        return check == null;
    }

    public RemoteOps newRemoteOps(boolean threadSafe) {
        Threading threading = threadSafe ? Threading.LOCKED : Threading.SERIALIZED;
        return new RemoteOps(fabric, keys, endpoints.open(threading, QueuePairOptions.DEFAULT), threadSafe);
    }

    /** Throws unless one more context, beside the open ones and the teams' own, could connect to all PEs. */
    public void requireRoomForContext() {
        if (!allMapped) {
            DescriptorCheck.require(fabric, "make a context", contexts.size() + 2, true);
        }
    }

    /** Has a context end with its team, or with this. */
    public void adopt(Transfers context, Collectives team) {
        contexts.put(context, team);
        if (fabric.failure().hasEnded()) {
            close(context);
            fabric.failure().check();
        }
    }

    public List<Transfers> contextsOf(Collectives team) {
        return contexts.keySet().stream()
                .filter(context -> team.equals(contexts.get(context)))
                .toList();
    }

    public void close(Transfers context) {
        contexts.remove(context);
        context.close();
    }

    /** Completes what any thread has posted, on any context. */
    public void drain() {
        if (!allMapped) {
            endpoints.drain();
        }
    }

    /** Under the check, operations are held where {@link #drain} does not reach, so this completes them ahead of it. */
    public void completeHeld() {
        if (check != null) {
            contexts.keySet().forEach(Transfers::quietBeforeClose);
        }
    }

    /** Registers the caller's memory, and returns what deregisters it. That changes nothing if it throws. */
    public Runnable register(MemorySegment memory) {
        fabric.failure().check();
        // No device may use confined memory, since nothing tells in time that it is being freed. It is staged.
        if (memory.isNative() && (memory.byteSize() == 0 || Arenas.isConfined(memory))) {
            return () -> {};
        }
        LocalRegions regions = fabric.setup().register(device -> device.register(memory, Access.NONE));
        FileBacking file;
        try {
            file = FileBacking.find(memory);
        } catch (RuntimeException e) {
            throw Cleanup.after(e, regions::close);
        }
        LocalKeys.Range range = new LocalKeys.Range(memory, regions, file);
        add(range);
        if (file != null) {
            files.put(file, ArenaWatch.beforeFree(memory, () -> {
                keys.remove(range);
                closeFile(file);
            }));
        }
        return () -> {
            if (!keys.remove(range)) {
                return;
            }
            try {
                if (!fabric.failure().hasEnded()) {
                    drain();
                }
                regions.close();
            } catch (RuntimeException e) {
                add(range);
                throw e;
            }
            if (file != null) {
                closeFile(file);
            }
        };
    }

    public void close() {
        closing = true;
        Cleanup cleanup = new Cleanup();
        try {
            fabric.failure().check();
            // Peers take the news of this close to mean that all this PE sent has landed.
            for (Transfers context : contexts.keySet()) {
                if (!context.quietBeforeClose()) {
                    job.abort("it closed after losing a post");
                }
            }
            forTeams.remote().quiet();
        } catch (CheckFailedException found) {
            cleanup.run(() -> {
                throw found;
            });
        } catch (RuntimeException e) {
            job.abort("it closed after " + e);
        }
        cleanup.run(job::close);
        if (check != null) {
            cleanup.run(check.checker::throwIfUnseen);
        }
        closing = false;
        fabric.failure().markClosed();
        contexts.keySet().forEach(context -> cleanup.run(() -> close(context)));
        unmapping = true;
        cleanup.run(this::unmap).finish();
    }

    /**
     * Blocks alias the heap and peers' mappings, so nothing is unmapped until all blocks have ended. If I/O holds one, that
     * happens in the background once the I/O is over. It can be repeated.
     */
    public void unmap() {
        if (!unmapping) {
            return;
        }
        Arenas.closeEventually(() -> {
            heap.invalidate();
            resources.close();
        });
    }

    private void add(LocalKeys.Range range) {
        keys.add(range);
        if (range.file() != null) {
            contexts.keySet().forEach(Transfers::forgetMappings);
        }
    }

    private void closeFile(FileBacking file) {
        Runnable stopWatching = files.remove(file);
        if (stopWatching != null) {
            stopWatching.run();
            file.close();
        }
    }

    private void ended() {
        contexts.keySet().forEach(Transfers::forgetMappings);
        if (closing) {
            // No PE can go on after a failure, so there is nothing to stay for.
            job.abort("it closed after a failure");
        }
    }
}
