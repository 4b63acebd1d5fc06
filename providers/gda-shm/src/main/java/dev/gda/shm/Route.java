package dev.gda.shm;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.Status;
import dev.gda.api.os.Memmove;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * One direction of a connection: makes the checks that a NIC would, and carries out requests on mapped memory. A
 * request that must fail throws a {@link Refusal}. One thread at a time, but any may {@link #halt}.
 */
final class Route {
    /** A NIC retries for a while too, which forgives a post that just beats the peer's connect. */
    private static final long CONNECT_PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(5);

    private static final long CONNECT_POLL_NANOS = TimeUnit.MICROSECONDS.toNanos(100);

    private final KeyTable<LocalRegion> locals;
    private final KeyTable<PeerRegion> imports;
    private final HostBarrier barrier;
    private final MemorySegment own;
    private final MemorySegment peer;
    private final Lifelines.Line line;
    private final long id;
    private final long peerInstance;
    private final boolean peerIssuesBarriers;
    private boolean fencesItself = true;
    private volatile boolean halted;

    Route(ShmDevice device, MemorySegment own, long id, PeerBoards.Cell peer, long peerInstance, boolean peerBarriers) {
        this.locals = device.locals;
        this.imports = device.imports;
        this.barrier = device.barrier;
        this.own = own;
        this.peer = peer.memory;
        this.line = peer.line;
        this.id = id;
        this.peerInstance = peerInstance;
        this.peerIssuesBarriers = peerBarriers;
        dropFenceIfAllowed();
    }

    void halt() {
        halted = true;
    }

    boolean isHalted() {
        return halted;
    }

    /** Tells whether the peer's process went away without closing its queue pair. */
    boolean peerDied() {
        return line.isCut() && Words.acquire(peer, PairLayout.GATE) != PairLayout.RELEASED;
    }

    void dropFenceIfAllowed() {
        if (fencesItself && peerIssuesBarriers && barrier.isEnrolled()) {
            fencesItself = false;
        }
    }

    LocalRegion local(int key, long address, long bytes, boolean written) {
        LocalRegion region = locals.find(key);
        if (region == null
                || !region.covers(address, bytes)
                || !region.isAllocated()
                || (written && region.memory.isReadOnly())) {
            throw refuseLocal(key, address, bytes);
        } else if (region.isCutShort(address, bytes)) {
            throw Refusal.cutShort();
        }
        return region;
    }

    PeerRegion remote(int key, long address, long bytes, int right) {
        PeerRegion region = imports.find(key);
        if (region == null
                || region.owner != peerInstance
                || !region.covers(address, bytes)
                || (region.rights & right) == 0) {
            throw refuseRemote(key, address, bytes, right);
        }
        return region;
    }

    void putLong(long value, PeerRegion to, MemorySegment mapped, long address) {
        try {
            beginWrite(to);
            mapped.set(JAVA_LONG_UNALIGNED, address - to.address, value);
        } finally {
            endWrite();
        }
    }

    void put(MemorySegment source, long offset, PeerRegion to, MemorySegment mapped, long address, long bytes) {
        try {
            beginWrite(to);
            copy(source, offset, mapped, address - to.address, bytes);
        } finally {
            endWrite();
        }
    }

    void write(PeerRegion to, Runnable copy) {
        try {
            beginWrite(to);
            copy.run();
        } finally {
            endWrite();
        }
    }

    /** Stops before the first word that is outside the region, and returns how many were written. */
    int putLongs(long[] values, long[] addresses, int count, PeerRegion to, MemorySegment mapped) {
        try {
            beginWrite(to);
            int done = 0;
            for (; done < count && to.covers(addresses[done], Long.BYTES); done++) {
                mapped.set(JAVA_LONG_UNALIGNED, addresses[done] - to.address, values[done]);
                VarHandle.storeStoreFence(); // each put lands after those before it
            }
            return done;
        } finally {
            endWrite();
        }
    }

    long atomic(boolean add, PeerRegion to, MemorySegment mapped, long address, long expected, long value) {
        try {
            beginWrite(to);
            return add
                    ? Words.fetchAdd(mapped, address - to.address, value)
                    : Words.compareSwap(mapped, address - to.address, expected, value);
        } finally {
            endWrite();
        }
    }

    /** A reader does not hold deregistration up. It checks afterwards that what it read was still the region's. */
    void get(LocalRegion to, long localAddress, PeerRegion from, MemorySegment mapped, long address, long bytes) {
        beginRead(from);
        copy(mapped, address - from.address, to.memory, localAddress - to.address, bytes);
        endRead(from);
    }

    void beginRead(PeerRegion from) {
        // A get takes effect after earlier puts, and only a full fence keeps a load behind a store.
        VarHandle.fullFence();
        requireOpen(from);
    }

    void endRead(PeerRegion from) {
        VarHandle.acquireFence();
        if (!from.isRegistered()) {
            throw Refusal.deregistered(from.key);
        }
    }

    void requireOpen(PeerRegion region) {
        requireOpen();
        if (!region.isRegistered()) {
            throw Refusal.deregistered(region.key);
        }
    }

    void requireOpen() {
        if (Words.acquire(peer, PairLayout.GATE) != id || halted || line.isCut()) {
            awaitGate();
        }
    }

    private void beginWrite(PeerRegion to) {
        Words.release(own, PairLayout.WRITING, to.ownerKey);
        if (fencesItself) {
            VarHandle.fullFence();
        } else {
            // Keeps this put behind earlier ones, on AArch64 too. It also keeps the compiler from moving the loads
            // below above the store; the CPU still may, which the owner's barrier makes up for (see Writers).
            VarHandle.releaseFence();
        }
        requireOpen(to);
    }

    private void endWrite() {
        // Pairs with the acquire in Writers: the data has landed before the owner goes on.
        Words.release(own, PairLayout.WRITING, PairLayout.NOTHING);
    }

    private static void copy(MemorySegment from, long fromOffset, MemorySegment to, long toOffset, long bytes) {
        if (bytes == Long.BYTES) {
            // One load and one store, so that an aligned word lands whole.
            to.set(JAVA_LONG_UNALIGNED, toOffset, from.get(JAVA_LONG_UNALIGNED, fromOffset));
        } else {
            Memmove.copy(from, fromOffset, to, toOffset, bytes);
        }
    }

    private void awaitGate() {
        long start = System.nanoTime();
        while (true) {
            boolean died = line.isCut();
            long gate = Words.acquire(peer, PairLayout.GATE);
            if (halted) {
                throw Refusal.halted();
            } else if (gate == PairLayout.RELEASED) {
                throw Refusal.peerLost("has closed its queue pair");
            } else if (died) {
                throw Refusal.peerLost("has died");
            } else if (gate == id) {
                return;
            } else if (gate == PairLayout.HALTED) {
                throw Refusal.peerLost("no longer answers: its queue pair has failed or is closing");
            } else if (gate != PairLayout.UNCONNECTED) {
                throw Refusal.peerLost("has connected its queue pair to another one");
            } else if (System.nanoTime() - start > CONNECT_PATIENCE_NANOS) {
                throw Refusal.peerLost("has not connected its queue pair; post only once both sides have");
            }
            LockSupport.parkNanos(CONNECT_POLL_NANOS);
        }
    }

    private Refusal refuseLocal(int key, long address, long bytes) {
        LocalRegion region = locals.find(key);
        if (region == null) {
            return new Refusal(Status.LOCAL_PROTECTION, "no open region of this device has local key " + key);
        } else if (!region.covers(address, bytes)) {
            return region.outside(Status.LOCAL_PROTECTION, address, bytes);
        }
        String why = region.isAllocated() ? " is read-only" : " was freed while it was registered";
        return new Refusal(Status.LOCAL_PROTECTION, "the memory of local key " + key + why);
    }

    private Refusal refuseRemote(int key, long address, long bytes, int right) {
        PeerRegion region = imports.find(key);
        if (region == null) {
            return new Refusal(Status.REMOTE_ACCESS, "no open import of this device has remote key " + key);
        } else if (region.owner != peerInstance) {
            return new Refusal(
                    Status.REMOTE_ACCESS,
                    "remote key " + key + " belongs to another peer, or is stale from an earlier life of this one");
        } else if (!region.covers(address, bytes)) {
            return region.outside(Status.REMOTE_ACCESS, address, bytes);
        }
        String name = right == Extent.READ ? "READ" : right == Extent.WRITE ? "WRITE" : "ATOMIC";
        return new Refusal(Status.REMOTE_ACCESS, "the region of remote key " + key + " lacks the right " + name);
    }
}
