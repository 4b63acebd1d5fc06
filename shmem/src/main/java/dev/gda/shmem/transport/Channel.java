package dev.gda.shmem.transport;

import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Arenas;
import dev.gda.job.fabric.Fabric;
import dev.gda.shmem.memory.Chunk;
import dev.gda.shmem.memory.Copies;
import dev.gda.shmem.memory.LocalKeys;
import dev.gda.shmem.memory.Space;
import dev.gda.shmem.memory.Words;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Operations on PEs that loads and stores do not reach, by queue pairs. It finds keys, stages unregistered memory, and
 * knows what a quiet must wait for. PEs are numbered as in the world, and remote ranges have been checked.
 */
public final class Channel implements AutoCloseable {
    /** A mode bit: the local memory may stay in use until the next quiet. */
    public static final int NON_BLOCKING = 1;

    /** A mode bit: a put or an add to this PE follows at once, rings the doorbell and frees this one's source. */
    public static final int MORE_FOLLOWS = 2;

    /** A mode bit of non-blocking gets: the call that posts them also waits for them. */
    private static final int AWAITED = 4;

    // Up to here, copying a blocking put's source is cheaper than waiting for the round trip.
    private static final long COPY_RATHER_THAN_WAIT = 128 << 10;

    // Where there is no round trip to wait for, copying pays only while it lets several puts share a packet.
    private static final long COPY_RATHER_THAN_SEND = 8 << 10;

    private final Fabric fabric;
    private final LocalKeys keys;
    private final boolean threadSafe;
    private final ChannelLock lock;
    private final @Nullable Lane[] lanes;
    private final Lane[] active;
    private final MemorySegment word = MemorySegment.ofArray(new long[1]);
    private int activeCount;
    private volatile @Nullable Staging staging;
    private volatile boolean hasActive;
    private volatile boolean closed;

    public Channel(Fabric fabric, LocalKeys keys, boolean threadSafe) {
        this.fabric = fabric;
        this.keys = keys;
        this.threadSafe = threadSafe;
        this.lock = new ChannelLock(threadSafe);
        this.lanes = new Lane[fabric.group().size()];
        this.active = new Lane[lanes.length];
    }

    public void put(Space space, long at, MemorySegment source, long from, long bytes, int pe, int mode) {
        checkLocal(source, from, bytes, false);
        enter();
        try {
            write(lane(pe), space, at, source, from, bytes, mode);
        } catch (RuntimeException e) {
            throw fabric.explain(e);
        } finally {
            lock.leave();
        }
    }

    /** Writes the low {@code bytes} of {@code value}. */
    public void putWord(Space space, long at, long value, int bytes, int pe) {
        enter();
        try {
            Words.store(word, 0, bytes, value);
            write(lane(pe), space, at, word, 0, bytes, 0);
        } catch (RuntimeException e) {
            throw fabric.explain(e);
        } finally {
            lock.leave();
        }
    }

    public void get(MemorySegment dest, long to, Space space, long at, long bytes, int pe, int mode) {
        checkLocal(dest, to, bytes, true);
        enter();
        try {
            read(lane(pe), dest, to, space, at, bytes, mode);
        } catch (RuntimeException e) {
            throw fabric.explain(e);
        } finally {
            lock.leave();
        }
    }

    /** Gets {@code count} blocks that start a stride apart, and waits for them. */
    public void getStrided(
            MemorySegment dest, long destStride, Space space, long at, long stride, long bytes, long count, int pe) {
        enter();
        try {
            Lane lane = lane(pe);
            try {
                for (long i = 0; i < count; i++) {
                    postReads(lane, dest, i * destStride, space, at + i * stride, bytes, NON_BLOCKING | AWAITED);
                }
                complete(pe);
            } catch (RuntimeException e) {
                throw giveUpReads(lane, e);
            }
        } catch (RuntimeException e) {
            throw fabric.explain(e);
        } finally {
            lock.leave();
        }
    }

    /** Reads a word, sign-extended. */
    public long getWord(Space space, long at, int bytes, int pe) {
        enter();
        try {
            read(lane(pe), word, 0, space, at, bytes, 0);
            return Words.load(word, 0, bytes);
        } catch (RuntimeException e) {
            throw fabric.explain(e);
        } finally {
            lock.leave();
        }
    }

    /** Adds without waiting. With {@code afterData}, earlier puts to this PE land first. */
    public void add(Space space, long at, long value, int pe, boolean afterData) {
        enter();
        try {
            Lane lane = lane(pe);
            if (afterData && lane.split) {
                lane.quietData();
            }
            Chunk.Target target = space.chunkAt(at).target(pe, true);
            lane.atomics().atomicAdd(target.base() + at, target.key(), value, lane.options());
            lane.postedAtomic();
            lane.reclaimSource();
        } catch (RuntimeException e) {
            throw fabric.explain(e);
        } finally {
            lock.leave();
        }
    }

    /** Waits for a fetch-add, or with {@code swap} a compare-swap, and returns the old value. */
    public long fetch(Space space, long at, boolean swap, long expected, long value, int pe) {
        enter();
        try {
            Lane lane = lane(pe);
            Chunk.Target target = space.chunkAt(at).target(pe, true);
            QueuePair atomics = lane.atomics();
            return swap
                    ? atomics.atomicCompareSwap(target.base() + at, target.key(), expected, value, lane.options())
                    : atomics.atomicFetchAdd(target.base() + at, target.key(), value, lane.options());
        } catch (RuntimeException e) {
            throw fabric.explain(e);
        } finally {
            lock.leave();
        }
    }

    /** As {@link #fetch}, and the next quiet puts the old value in {@code result}. */
    public void fetchLater(
            MemorySegment result, long to, Space space, long at, boolean swap, long expected, long value, int pe) {
        if (Arenas.isConfined(result) && threadSafe) {
            Words.store(result, to, Long.BYTES, fetch(space, at, swap, expected, value, pe));
            return;
        }
        enter();
        try {
            Chunk.Target target = space.chunkAt(at).target(pe, true);
            while (!tryFetchLater(result, to, target.base() + at, target.key(), swap, expected, value, pe)) {
                lane(pe).quiet();
            }
        } catch (RuntimeException e) {
            throw fabric.explain(e);
        } finally {
            lock.leave();
        }
    }

    public void fence() {
        if (hasActive) {
            enter();
            try {
                for (int i = 0; i < activeCount; i++) {
                    active[i].fence();
                }
            } catch (RuntimeException e) {
                throw fabric.explain(e);
            } finally {
                lock.leave();
            }
        }
    }

    public void quiet() {
        if (hasActive) {
            quiet(Staging.ALL_PES);
        }
    }

    /** As {@link #quiet()}, for a thread that closes the channel while another may still be using it. */
    public void quietBeforeClose() {
        if (hasActive) {
            if (!threadSafe) {
                lock.share(fabric);
            }
            quiet(Staging.ALL_PES);
        }
    }

    /** Completes what was posted to one PE. */
    public void quiet(int pe) {
        enter();
        try {
            complete(pe);
        } catch (RuntimeException e) {
            throw fabric.explain(e);
        } finally {
            lock.leave();
        }
    }

    /** Throws if a post that nobody waits for has failed. Any thread may call it, and it does not wait. */
    public void requireNoLoss() {
        if (!hasActive || closed) {
            return;
        }
        if (!threadSafe) {
            requireNoFailedLane();
        } else if (lock.tryEnter()) {
            try {
                for (int i = 0; i < activeCount; i++) {
                    active[i].hasten();
                }
            } catch (RuntimeException e) {
                throw fabric.explain(e);
            } finally {
                lock.leave();
            }
        }
    }

    /** Only the owner may poll these queue pairs, so this sees just what their device has found out by itself. */
    private void requireNoFailedLane() {
        for (Lane lane : lanes) {
            if (lane != null && lane.hasFailed()) {
                throw fabric.explain(new GdaException("Operations from PE "
                        + fabric.group().rank() + " to PE "
                        + lane.pe + " were refused, or went unanswered for GDA_LIVENESS, so what this wait needs may"
                        + " never come. Their context's quiet throws the cause."));
            }
        }
    }

    /** Drops the queue pairs without waiting, which also ends other threads' waits on them. */
    @Override
    public void close() {
        closed = true;
        Cleanup cleanup = new Cleanup();
        for (Lane lane : lanes) {
            if (lane != null) {
                cleanup.run(lane::close);
            }
        }
        Staging room = staging;
        if (room != null) {
            cleanup.run(room::close);
        }
        cleanup.finish();
    }

    /** Refuses a local range now that a NIC would only refuse, or use unchecked, later. */
    public static void checkLocal(MemorySegment local, long offset, long bytes, boolean written) {
        Objects.checkFromIndexSize(offset, bytes, local.byteSize());
        if (!local.scope().isAlive()) {
            throw new IllegalStateException("The local segment cannot be used: it has been freed or closed");
        }
        if (!local.isAccessibleBy(Thread.currentThread())) {
            throw new WrongThreadException("The local segment is confined to another thread");
        }
        if (written && local.isReadOnly()) {
            throw new IllegalArgumentException("The local segment is read-only, so nothing can be stored in it");
        }
    }

    private void write(Lane lane, Space space, long at, MemorySegment source, long from, long bytes, int mode) {
        boolean blocking = (mode & NON_BLOCKING) == 0;

        QueuePair queuePair = lane.data();
        for (long done = 0, piece; done < bytes; done += piece) {
            Chunk chunk = space.chunkAt(at + done);
            Chunk.Target target = chunk.target(lane.pe, false);
            long remote = target.base() + at + done;
            piece = Math.min(bytes - done, chunk.end() - at - done);
            if (piece <= queuePair.capabilities().inlineLimit()) {
                queuePair.putInline(
                        source,
                        from + done,
                        remote,
                        target.key(),
                        (int) piece,
                        options(lane, mode, done + piece < bytes));
                continue;
            }
            long address = source.address() + from + done;
            LocalKeys.Range range =
                    source.isNative() && !(blocking && bytes <= copyLimit(lane)) ? keys.find(address) : null;
            int key;
            if (range != null) {
                piece = Math.min(piece, range.end() - address);
                key = range.registered().key(lane.dataPath);
                if (blocking) {
                    lane.lendSource();
                }
            } else {
                piece = Math.min(piece, Staging.PIECE);
                Staging room = stagingWithRoom(piece, lane);
                long staged = room.reserve(piece);
                Copies.copy(source, from + done, room.segment(), staged, piece);
                address = room.segment().address() + staged;
                key = room.key(lane.dataPath);
            }
            queuePair.put(address, key, remote, target.key(), piece, options(lane, mode, done + piece < bytes));
        }
        if ((mode & MORE_FOLLOWS) == 0) {
            lane.reclaimSource();
        }
    }

    private static long copyLimit(Lane lane) {
        return lane.readsSourcesEarly() ? COPY_RATHER_THAN_SEND : COPY_RATHER_THAN_WAIT;
    }

    private static int options(Lane lane, int mode, boolean morePieces) {
        return lane.options() | ((mode & MORE_FOLLOWS) != 0 && !morePieces ? Post.DEFER_DOORBELL : 0);
    }

    private void read(Lane lane, MemorySegment dest, long to, Space space, long at, long bytes, int mode) {
        // Another thread's quiet may have to finish a get, which it cannot do for a confined segment.
        boolean blocking = (mode & NON_BLOCKING) == 0 || (threadSafe && Arenas.isConfined(dest));
        try {
            postReads(lane, dest, to, space, at, bytes, blocking ? 0 : NON_BLOCKING);
            if (blocking) {
                lane.quietData();
            }
        } catch (RuntimeException e) {
            throw giveUpReads(lane, e);
        }
    }

    /** A call that waits for its gets has thrown, so its caller may reuse the memory: nothing may land there later. */
    private RuntimeException giveUpReads(Lane lane, RuntimeException cause) {
        Staging room = staging;
        if (room != null) {
            room.forgetAwaited();
        }
        lane.reclaimDest(cause);
        return cause;
    }

    private void postReads(Lane lane, MemorySegment dest, long to, Space space, long at, long bytes, int mode) {
        boolean blocking = (mode & NON_BLOCKING) == 0;
        boolean awaited = blocking || (mode & AWAITED) != 0;
        QueuePair queuePair = lane.data();
        for (long done = 0, piece; done < bytes; done += piece) {
            Chunk chunk = space.chunkAt(at + done);
            Chunk.Target target = chunk.target(lane.pe, false);
            long remote = target.base() + at + done;
            long address = dest.address() + to + done;
            piece = Math.min(bytes - done, chunk.end() - at - done);
            int options = lane.options() | (blocking ? Post.COMPLETION : 0);
            LocalKeys.Range range = dest.isNative() ? keys.find(address) : null;
            if (range != null && range.writable()) {
                piece = Math.min(piece, range.end() - address);
                if (awaited) {
                    lane.lendDest();
                }
                queuePair.get(address, range.registered().key(lane.dataPath), remote, target.key(), piece, options);
                continue;
            }
            piece = Math.min(piece, Staging.PIECE);
            Staging room = stagingWithRoom(piece, lane);
            long staged = room.reserve(piece);
            queuePair.get(
                    room.segment().address() + staged, room.key(lane.dataPath), remote, target.key(), piece, options);
            if (blocking) {
                queuePair.quiet();
                Copies.copy(room.segment(), staged, dest, to + done, piece);
            } else {
                room.expect(lane.pe, staged, dest, to + done, piece, awaited);
            }
        }
    }

    private boolean tryFetchLater(
            MemorySegment result,
            long to,
            long remote,
            int remoteKey,
            boolean swap,
            long expected,
            long value,
            int pe) {
        Lane lane = lane(pe);
        Staging room = stagingWithRoom(Long.BYTES, lane);
        long staged = room.reserve(Long.BYTES);
        long address = room.segment().address() + staged;
        int key = room.key(lane.atomicPath);
        boolean posted = swap
                ? lane.atomics()
                        .tryAtomicCompareSwap(address, key, remote, remoteKey, expected, value, lane.options(), 0)
                : lane.atomics().tryAtomicFetchAdd(address, key, remote, remoteKey, value, lane.options(), 0);
        if (posted) {
            lane.postedAtomic();
            room.expect(pe, staged, result, to, Long.BYTES, false);
        }
        return posted;
    }

    private Staging stagingWithRoom(long bytes, Lane user) {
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
            activate(user);
        }
        return room;
    }

    private void complete(int pe) {
        if (pe != Staging.ALL_PES) {
            Lane lane = lanes[pe];
            if (lane != null) {
                lane.quiet();
            }
        } else {
            for (int i = 1; i < activeCount; i++) {
                active[i].hasten();
            }
            for (int i = 0; i < activeCount; i++) {
                active[i].quiet();
            }
        }
        Staging room = staging;
        if (room != null) {
            room.deliver(pe);
        }
        if (pe == Staging.ALL_PES) {
            while (activeCount > 0) {
                active[--activeCount].active = false;
            }
            hasActive = false;
        }
    }

    private Lane lane(int pe) {
        Lane lane = lanes[pe];
        if (lane == null) {
            lane = new Lane(fabric, pe);
            lanes[pe] = lane;
        }
        activate(lane);
        return lane;
    }

    private void activate(Lane lane) {
        if (!lane.active) {
            lane.active = true;
            active[activeCount++] = lane;
            hasActive = true;
        }
    }

    private void enter() {
        fabric.check();
        if (closed) {
            throw new IllegalStateException("This context is closed");
        }
        lock.enter();
    }
}
