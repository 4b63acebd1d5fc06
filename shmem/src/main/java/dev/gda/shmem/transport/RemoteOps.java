package dev.gda.shmem.transport;

import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.concurrent.PosterFlag;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Arenas;
import dev.gda.api.os.Memmove;
import dev.gda.job.endpoint.Endpoint;
import dev.gda.job.endpoint.Endpoints;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.PeerMemory;
import dev.gda.job.fabric.Rail;
import dev.gda.shmem.memory.LocalKeys;
import dev.gda.shmem.memory.RemoteSpace;
import dev.gda.shmem.memory.Segments;
import dev.gda.shmem.memory.WordAccess;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * One context's operations on PEs that loads and stores do not reach. It finds keys, and stages memory that has none. PEs
 * are numbered as in the world, and remote ranges have been checked.
 *
 * <p>Whatever is written, the remote {@code block} or a local segment, is checked under the context's lock, which a free
 * takes after ending a block. So a racing operation is either refused or completed before the range is used again.
 */
public final class RemoteOps implements AutoCloseable {
    /** A mode bit: the local memory may stay in use until the next quiet. */
    public static final int NON_BLOCKING = 1;

    /** A mode bit: a put or an add to this PE follows at once, rings the doorbell and frees this one's source. */
    public static final int MORE_FOLLOWS = 2;

    /** In place of a block, for the library's own memory. */
    public static final MemorySegment NO_BLOCK = MemorySegment.NULL;

    /** A mode bit of non-blocking gets: the call that posts them also waits for them. */
    private static final int AWAITED = 4;

    // Up to here, copying a blocking put's source is cheaper than waiting for the round trip.
    private static final long COPY_RATHER_THAN_WAIT = 128 << 10;

    // Where there is no round trip to wait for, copying pays only while it lets several puts share a packet.
    private static final long COPY_RATHER_THAN_SEND = 8 << 10;

    private final Fabric fabric;
    private final LocalKeys keys;
    private final Endpoints endpoints;
    private final boolean threadSafe;
    private final MemorySegment word = MemorySegment.ofArray(new long[1]);
    private volatile @Nullable Staging staging;
    private volatile boolean closed;

    public RemoteOps(Fabric fabric, LocalKeys keys, Endpoints endpoints, boolean threadSafe) {
        this.fabric = fabric;
        this.keys = keys;
        this.endpoints = endpoints;
        this.threadSafe = threadSafe;
    }

    public void put(
            RemoteSpace space,
            MemorySegment block,
            long at,
            MemorySegment source,
            long from,
            long bytes,
            int pe,
            int mode) {
        PosterFlag held = endpoints.enter();
        try {
            Segments.requireNotFreed(block);
            Segments.checkLocal(source, from, bytes, false);
            write(endpoints.to(pe), space, at, source, from, bytes, mode);
        } finally {
            endpoints.leave(held);
        }
    }

    /**
     * Writes a header of the library's own, which lies in one registration: all but its first word, and then that word.
     * Those are two puts, since the bytes of one land in any order.
     */
    public void putHeader(PeerMemory target, long at, long first, MemorySegment header, int bytes, int pe, int mode) {
        PosterFlag held = endpoints.enter();
        try {
            Endpoint endpoint = endpoints.to(pe);
            long remote = target.address() + at;
            for (int done = Long.BYTES, piece; done < bytes; done += piece) {
                piece = Math.min(bytes - done, endpoint.data().capabilities().inlineLimit());
                endpoint.putInline(header, done, remote + done, target.key(), piece, Post.DEFER_DOORBELL);
            }
            endpoint.putValue(first, Long.BYTES, remote, target.key(), options(mode, false));
            if ((mode & MORE_FOLLOWS) == 0) {
                endpoint.reclaimSource();
            }
        } finally {
            endpoints.leave(held);
        }
    }

    /** Writes the low {@code bytes} of {@code value}. */
    public void putWord(RemoteSpace space, MemorySegment block, long at, long value, int bytes, int pe) {
        PosterFlag held = endpoints.enter();
        try {
            Segments.requireNotFreed(block);
            PeerMemory target = space.on(pe, at);
            if (bytes > target.size() - at) {
                WordAccess.store(word, 0, bytes, value); // a misaligned word that lies in two registrations
                write(endpoints.to(pe), space, at, word, 0, bytes, 0);
                return;
            }
            Endpoint endpoint = endpoints.to(pe);
            endpoint.putValue(value, bytes, target.address() + at, target.key(), Post.DEFAULT);
            endpoint.reclaimSource();
        } finally {
            endpoints.leave(held);
        }
    }

    public void get(MemorySegment dest, long to, RemoteSpace space, long at, long bytes, int pe, int mode) {
        PosterFlag held = endpoints.enter();
        try {
            Segments.checkLocal(dest, to, bytes, true);
            read(endpoints.to(pe), dest, to, space, at, bytes, mode);
        } finally {
            endpoints.leave(held);
        }
    }

    /** Gets {@code count} blocks that start a stride apart, and waits for them. */
    void getStrided(
            MemorySegment dest,
            long destStride,
            RemoteSpace space,
            long at,
            long stride,
            long bytes,
            long count,
            int pe) {
        PosterFlag held = endpoints.enter();
        try {
            Segments.checkLocal(dest, 0, 0, true);
            Endpoint endpoint = endpoints.to(pe);
            try {
                for (long i = 0; i < count; i++) {
                    postReads(endpoint, dest, i * destStride, space, at + i * stride, bytes, NON_BLOCKING | AWAITED);
                }
                complete(pe);
            } catch (RuntimeException e) {
                throw giveUpReads(endpoint, e);
            }
        } finally {
            endpoints.leave(held);
        }
    }

    /** Reads a word, sign-extended. */
    public long getWord(RemoteSpace space, long at, int bytes, int pe) {
        PosterFlag held = endpoints.enter();
        try {
            read(endpoints.to(pe), word, 0, space, at, bytes, 0);
            return WordAccess.load(word, 0, bytes);
        } finally {
            endpoints.leave(held);
        }
    }

    /** Adds without waiting. With {@code afterData}, earlier puts to this PE land first. */
    void add(RemoteSpace space, MemorySegment block, long at, long value, int pe, boolean afterData) {
        PosterFlag held = endpoints.enter();
        try {
            Segments.requireNotFreed(block);
            PeerMemory target = space.on(pe, at);
            Endpoint endpoint = endpoints.to(pe);
            if (afterData) {
                endpoint.signal(target.address() + at, target.atomicKey(), value, Post.DEFAULT);
            } else {
                endpoint.add(target.address() + at, target.atomicKey(), value, Post.DEFAULT);
            }
            endpoint.reclaimSource();
        } finally {
            endpoints.leave(held);
        }
    }

    /** Waits for a fetch-add, or with {@code swap} a compare-swap, and returns the old value. */
    long fetch(RemoteSpace space, MemorySegment block, long at, boolean swap, long expected, long value, int pe) {
        PosterFlag held = endpoints.enter();
        try {
            Segments.requireNotFreed(block);
            PeerMemory target = space.on(pe, at);
            return endpoints.to(pe).fetch(swap, target.address() + at, target.atomicKey(), expected, value);
        } finally {
            endpoints.leave(held);
        }
    }

    /** As {@link #fetch}, and the next quiet puts the old value in {@code result}. */
    void fetchLater(
            MemorySegment result,
            long to,
            RemoteSpace space,
            MemorySegment block,
            long at,
            boolean swap,
            long expected,
            long value,
            int pe) {
        if (Arenas.isConfined(result) && threadSafe) {
            WordAccess.store(result, to, Long.BYTES, fetch(space, block, at, swap, expected, value, pe));
            return;
        }
        PosterFlag held = endpoints.enter();
        try {
            Segments.requireNotFreed(block);
            PeerMemory target = space.on(pe, at);
            Staging room = stagingWithRoom(Long.BYTES, pe);
            long staged = room.reserve(Long.BYTES);
            Endpoint endpoint = endpoints.to(pe);
            long address = room.segment().address() + staged;
            int key = room.key(endpoint.route.atomics());
            endpoint.fetchInto(address, key, swap, target.address() + at, target.atomicKey(), expected, value);
            room.expect(pe, staged, result, to, Long.BYTES, false);
        } finally {
            endpoints.leave(held);
        }
    }

    /** Connects to a PE now, so that the first operation cannot fail for want of a descriptor. */
    public void connect(int pe) {
        PosterFlag held = endpoints.enter();
        try {
            var _ = endpoints.to(pe).data();
        } finally {
            endpoints.leave(held);
        }
    }

    public boolean isConnected(int pe) {
        Endpoint endpoint = endpoints.ifUsed(pe);
        return endpoint != null && endpoint.isConnected();
    }

    /** Takes the staging memory now, so that no later operation can fail for want of it. */
    public void reserveStaging() {
        staging = new Staging(fabric);
    }

    void fence() {
        if (!endpoints.isActive()) {
            return;
        }
        PosterFlag held = endpoints.enter();
        try {
            endpoints.forEachActive(Endpoint::fence);
        } finally {
            endpoints.leave(held);
        }
    }

    public void quiet() {
        Staging room = staging;
        if (endpoints.isActive() || (room != null && room.awaitsArrivals())) {
            quiet(Staging.ALL_PES);
        }
    }

    /** Completes what was posted to one PE. */
    void quiet(int pe) {
        PosterFlag held = endpoints.enter();
        try {
            complete(pe);
        } finally {
            endpoints.leave(held);
        }
    }

    /**
     * As {@link #quiet()}, for a thread that closes the context while another may still be using it. Returns false if a
     * post was lost whose failure has been thrown already.
     */
    boolean quietBeforeClose() {
        return endpoints.takeOver(() -> {
            boolean complete = endpoints.quietBeforeClose();
            Staging room = staging;
            if (complete && room != null) {
                room.deliver(Staging.ALL_PES);
            }
            return complete;
        });
    }

    /** Drops the queue pairs without waiting, which also ends other threads' waits on them. */
    @Override
    public void close() {
        closed = true;
        Cleanup cleanup = new Cleanup().run(endpoints::close);
        Staging room = staging;
        if (room != null) {
            cleanup.run(room::close);
        }
        cleanup.finish();
    }

    private void write(
            Endpoint endpoint, RemoteSpace space, long at, MemorySegment source, long from, long bytes, int mode) {
        boolean blocking = (mode & NON_BLOCKING) == 0;
        boolean loadable = keys.fileAt(source, from) == null;
        QueuePair queuePair = endpoint.data();
        for (long done = 0, piece; done < bytes; done += piece) {
            PeerMemory target = space.on(endpoint.peer, at + done);
            long remote = target.address() + at + done;
            piece = Math.min(bytes - done, target.size() - at - done);
            if (loadable && piece <= queuePair.capabilities().inlineLimit()) {
                endpoint.putInline(
                        source, from + done, remote, target.key(), (int) piece, options(mode, done + piece < bytes));
                continue;
            }
            long address = source.address() + from + done;
            LocalKeys.Range range = source.isNative() && !(loadable && blocking && bytes <= copyLimit(queuePair))
                    ? keys.find(address)
                    : null;
            int key;
            if (range != null) {
                piece = Math.min(piece, range.end() - address);
                key = range.registered().key(endpoint.route.data());
                if (blocking) {
                    endpoint.lendSource();
                }
            } else {
                piece = Math.min(piece, Staging.PIECE);
                Staging room = stagingWithRoom(piece, endpoint.peer);
                long staged = room.reserve(piece);
                Memmove.copy(source, from + done, room.segment(), staged, piece);
                address = room.segment().address() + staged;
                key = room.key(endpoint.route.data());
            }
            endpoint.put(address, key, remote, target.key(), piece, options(mode, done + piece < bytes));
        }
        if ((mode & MORE_FOLLOWS) == 0) {
            endpoint.reclaimSource();
        }
    }

    private static long copyLimit(QueuePair queuePair) {
        return queuePair.readsSourcesEarly() ? COPY_RATHER_THAN_SEND : COPY_RATHER_THAN_WAIT;
    }

    private static int options(int mode, boolean morePieces) {
        return (mode & MORE_FOLLOWS) != 0 && !morePieces ? Post.DEFER_DOORBELL : Post.DEFAULT;
    }

    private void read(
            Endpoint endpoint, MemorySegment dest, long to, RemoteSpace space, long at, long bytes, int mode) {
        // Another thread's quiet may have to finish a get, which it cannot do for a confined segment.
        boolean blocking = (mode & NON_BLOCKING) == 0 || (threadSafe && Arenas.isConfined(dest));
        try {
            postReads(endpoint, dest, to, space, at, bytes, blocking ? 0 : NON_BLOCKING);
            if (blocking) {
                endpoint.flush();
            }
        } catch (RuntimeException e) {
            throw giveUpReads(endpoint, e);
        }
    }

    /** A call that waits for its gets has thrown, so its caller may reuse the memory: nothing may land there later. */
    private RuntimeException giveUpReads(Endpoint endpoint, RuntimeException cause) {
        Staging room = staging;
        if (room != null) {
            room.forgetAwaited();
        }
        endpoint.reclaimDest(cause);
        return cause;
    }

    private void postReads(
            Endpoint endpoint, MemorySegment dest, long to, RemoteSpace space, long at, long bytes, int mode) {
        boolean blocking = (mode & NON_BLOCKING) == 0;
        boolean awaited = blocking || (mode & AWAITED) != 0;
        int options = blocking ? Post.COMPLETION : Post.DEFAULT;
        Rail rail = endpoint.route.data();
        for (long done = 0, piece; done < bytes; done += piece) {
            PeerMemory source = space.on(endpoint.peer, at + done);
            long remote = source.address() + at + done;
            long address = dest.address() + to + done;
            piece = Math.min(bytes - done, source.size() - at - done);
            LocalKeys.Range range = dest.isNative() ? keys.find(address) : null;
            if (range != null && !range.memory().isReadOnly()) {
                piece = Math.min(piece, range.end() - address);
                if (awaited) {
                    endpoint.lendDest();
                }
                endpoint.get(address, range.registered().key(rail), remote, source.key(), piece, options);
                continue;
            }
            piece = Math.min(piece, Staging.PIECE);
            Staging room = stagingWithRoom(piece, endpoint.peer);
            long staged = room.reserve(piece);
            endpoint.get(room.segment().address() + staged, room.key(rail), remote, source.key(), piece, options);
            if (blocking) {
                endpoint.flush();
                Memmove.copy(room.segment(), staged, dest, to + done, piece);
            } else {
                room.expect(endpoint.peer, staged, dest, to + done, piece, awaited);
            }
        }
    }

    private Staging stagingWithRoom(long bytes, int pe) {
        Staging room = staging;
        if (room == null) {
            room = new Staging(fabric);
            staging = room;
            if (closed) { // either close sees the new memory, or this sees the close
                room.close();
            }
        }
        if (!room.hasRoom(bytes)) {
            complete(Staging.ALL_PES);
            var _ = endpoints.to(pe); // lists it as active again
        }
        return room;
    }

    private void complete(int pe) {
        Endpoint endpoint = pe == Staging.ALL_PES ? null : endpoints.ifUsed(pe);
        if (pe == Staging.ALL_PES) {
            endpoints.quiet();
        } else if (endpoint != null) {
            endpoint.quiet();
        }
        Staging room = staging;
        if (room != null) {
            room.deliver(pe);
        }
    }
}
