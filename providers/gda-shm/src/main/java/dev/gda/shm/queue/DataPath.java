package dev.gda.shm.queue;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.PieceList;
import dev.gda.api.Status;
import dev.gda.api.base.RegionTable;
import dev.gda.api.os.Memmove;
import dev.gda.shm.control.Membarrier;
import dev.gda.shm.control.PeerMonitor;
import dev.gda.shm.control.PeerSlot;
import dev.gda.shm.control.QueuePairLayout;
import dev.gda.shm.control.SharedWords;
import dev.gda.shm.region.LocalRegion;
import dev.gda.shm.region.MemoryRange;
import dev.gda.shm.region.PeerRegion;
import dev.gda.shm.region.RequestError;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import org.jspecify.annotations.Nullable;

/**
 * One direction of a connection: makes the checks that a NIC would, and carries out requests on mapped memory. A
 * request that must fail throws a {@link RequestError}. One that cannot start yet, because the peer has not connected or
 * has suspended the region, returns false and does nothing. One thread at a time, but any may {@link #halt}.
 */
final class DataPath {
    private final RegionTable<LocalRegion> locals;
    private final RegionTable<PeerRegion> imports;
    private final Membarrier barrier;
    private final MemorySegment own;
    private final MemorySegment peer;
    private final PeerMonitor.Lifeline lifeline;
    private final long id;
    private final long peerInstance;
    private final boolean peerIssuesBarriers;
    private boolean fencesItself = true;
    private volatile boolean halted;

    DataPath(
            DeviceResources context,
            MemorySegment own,
            long id,
            PeerSlot peer,
            long peerInstance,
            boolean peerIssuesBarriers) {
        this.locals = context.locals();
        this.imports = context.imports();
        this.barrier = context.barrier();
        this.own = own;
        this.peer = peer.memory;
        this.lifeline = peer.lifeline;
        this.id = id;
        this.peerInstance = peerInstance;
        this.peerIssuesBarriers = peerIssuesBarriers;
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
        return lifeline.isCut() && SharedWords.acquire(peer, QueuePairLayout.STATE) != QueuePairLayout.RELEASED;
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
                || (written && !region.writable)
                || (region.plain == null && !region.memory.isPresent(address, bytes))) {
            throw refuseLocal(region, key, address, bytes, written);
        }
        return region;
    }

    PeerRegion remote(int key, long address, long bytes, int right) {
        PeerRegion region = imports.find(peerInstance, key);
        if (region == null || !region.covers(address, bytes) || (region.rights & right) == 0) {
            throw refuseRemote(region, key, address, bytes, right);
        }
        return region;
    }

    boolean putLong(long value, PeerRegion to, MemorySegment mapped, long address) {
        try {
            boolean open = beginWrite(to);
            if (open) {
                mapped.set(JAVA_LONG_UNALIGNED, address - to.address, value);
            }
            return open;
        } finally {
            endWrite();
        }
    }

    boolean putInline(
            MemorySegment source, long offset, PeerRegion to, MemorySegment mapped, long address, long bytes) {
        try {
            boolean open = beginWrite(to);
            if (open) {
                Memmove.copy(source, offset, mapped, address - to.address, bytes);
            }
            return open;
        } finally {
            endWrite();
        }
    }

    boolean put(LocalRegion from, long localAddress, PeerRegion to, MemorySegment mapped, long address, long bytes) {
        try {
            boolean open = beginWrite(to);
            if (open) {
                from.read(localAddress, mapped, address - to.address, bytes);
            }
            return open;
        } finally {
            endWrite();
        }
    }

    /** Stops before the first word that is outside the region, and returns how many were written. */
    int putLongs(long[] values, long[] addresses, int count, PeerRegion to, MemorySegment mapped) {
        try {
            int done = 0;
            if (beginWrite(to)) {
                for (; done < count && to.covers(addresses[done], Long.BYTES); done++) {
                    mapped.set(JAVA_LONG_UNALIGNED, addresses[done] - to.address, values[done]);
                    VarHandle.storeStoreFence(); // each put lands after those before it
                }
            }
            return done;
        } finally {
            endWrite();
        }
    }

    boolean atomic(
            boolean add,
            @Nullable LocalRegion result,
            long localAddress,
            PeerRegion to,
            MemorySegment mapped,
            long address,
            long expected,
            long value) {
        long old;
        try {
            if (!beginWrite(to)) {
                return false;
            }
            old = add
                    ? SharedWords.fetchAdd(mapped, address - to.address, value)
                    : SharedWords.compareSwap(mapped, address - to.address, expected, value);
        } finally {
            endWrite();
        }
        if (result != null) {
            result.writeLong(localAddress, old);
        }
        return true;
    }

    boolean get(LocalRegion to, long localAddress, PeerRegion from, MemorySegment mapped, long address, long bytes) {
        boolean open = beginRead(from);
        if (open) {
            to.write(mapped, address - from.address, localAddress, bytes);
            endRead(from, to, localAddress, bytes);
        }
        return open;
    }

    /** Follow it with {@link #endWrite}, whatever comes of it. */
    boolean beginWrite(PeerRegion to) {
        SharedWords.release(own, QueuePairLayout.WRITING, to.ownerKey);
        if (fencesItself) {
            VarHandle.fullFence();
        } else {
            // Keeps this put behind earlier ones, on AArch64 too. It also keeps the compiler from moving the loads
            // below above the store; the CPU still may, which the owner's barrier makes up for (see RemoteWriters).
            VarHandle.releaseFence();
        }
        if (!isOpen()) {
            return false;
        } else if (to.takesWrites()) {
            return true;
        }
        requireRegistered(to);
        return false;
    }

    void endWrite() {
        // Pairs with the acquire in RemoteWriters: the data has landed before the owner goes on.
        SharedWords.release(own, QueuePairLayout.WRITING, QueuePairLayout.NOTHING);
    }

    boolean beginRead(PeerRegion from) {
        // A get takes effect after earlier puts, and only a full fence keeps a load behind a store.
        VarHandle.fullFence();
        boolean open = isOpen();
        requireRegistered(from);
        return open;
    }

    /** A reader does not hold deregistration up. It asks afterwards whether what it read may be the owner's later data. */
    static boolean wasOvertaken(PeerRegion from) {
        VarHandle.acquireFence();
        return from.isDeregistered();
    }

    /** Wipes and fails a get that {@link #wasOvertaken}. One that has failed half way needs this too. */
    void endRead(PeerRegion from, LocalRegion to, long localAddress, long bytes) {
        if (wasOvertaken(from)) {
            PieceList whole = PieceList.of(0, 0, bytes);
            endRead(from, to, localAddress, whole, 0, whole.count());
        }
    }

    /** As the other form, for the pieces from {@code start} up to {@code end}. */
    void endRead(PeerRegion from, LocalRegion to, long localAddress, PieceList pieces, int start, int end) {
        if (wasOvertaken(from)) {
            to.wipe(localAddress, pieces, start, end);
            throw RequestError.deregistered(from.key());
        }
    }

    /** Returns false if the peer has not connected yet, and throws if it never will or has gone. */
    boolean isOpen() {
        return (SharedWords.acquire(peer, QueuePairLayout.STATE) == id && !halted && !lifeline.isCut())
                || checkPeerState();
    }

    private static void requireRegistered(PeerRegion region) {
        if (region.isDeregistered()) {
            throw RequestError.deregistered(region.key());
        }
    }

    private boolean checkPeerState() {
        boolean died = lifeline.isCut();
        long state = SharedWords.acquire(peer, QueuePairLayout.STATE);
        if (halted) {
            throw RequestError.halted();
        } else if (state == QueuePairLayout.RELEASED) {
            throw RequestError.peerLost("has closed its queue pair");
        } else if (died) {
            throw RequestError.peerLost("has died");
        } else if (state == QueuePairLayout.HALTED) {
            throw RequestError.peerLost("no longer answers: its queue pair has failed or is closing");
        } else if (state != id && state != QueuePairLayout.UNCONNECTED) {
            throw RequestError.peerLost("has connected its queue pair to another one");
        }
        return state == id;
    }

    private static RequestError refuseLocal(
            @Nullable LocalRegion region, int key, long address, long bytes, boolean written) {
        if (region == null) {
            return new RequestError(
                    Status.LOCAL_PROTECTION,
                    "no open region of this device has lkey " + key + "; freeing its memory closes a region too");
        } else if (!region.covers(address, bytes)) {
            return region.outside(Status.LOCAL_PROTECTION, address, bytes);
        }
        return written && !region.writable
                ? new RequestError(Status.LOCAL_PROTECTION, "the memory of lkey " + key + " is read-only")
                : RequestError.localMemoryGone();
    }

    private static RequestError refuseRemote(
            @Nullable PeerRegion region, int key, long address, long bytes, int right) {
        if (region == null) {
            return new RequestError(
                    Status.REMOTE_ACCESS,
                    "no open import from this peer has rkey " + key
                            + "; it may belong to another peer, or be stale from an earlier life of this one");
        } else if (!region.covers(address, bytes)) {
            return region.outside(Status.REMOTE_ACCESS, address, bytes);
        }
        String name = switch (right) {
            case MemoryRange.READ -> "READ";
            case MemoryRange.WRITE -> "WRITE";
            default -> "ATOMIC, which a mapped file is never given";
        };
        return new RequestError(Status.REMOTE_ACCESS, "the region of rkey " + key + " lacks the right " + name);
    }
}
