package dev.gda.shmem.collective;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.job.Group;
import dev.gda.job.fabric.Fabric;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.collective.Call.Kind;
import dev.gda.shmem.memory.Copies;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.memory.LocalKeys;
import dev.gda.shmem.memory.Space;
import dev.gda.shmem.reduce.Kernel;
import dev.gda.shmem.reduce.Kernels;
import dev.gda.shmem.transport.Channel;
import dev.gda.shmem.transport.Transfers;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * One team's collectives: checks the arguments, then runs an algorithm. No member leaves a call before it has heard,
 * directly or not, from all others in the same call; where the data does not see to that, a sync comes first. That is
 * why a mismatch cannot pass unseen.
 */
@SuppressWarnings("NullAway.Init") // open sets the algorithms before begin returns
public final class Collectives implements AutoCloseable {
    private final Fabric fabric;
    private final int size;
    private final int me;
    private final Group group;
    private final Heap heap;
    private final LocalKeys keys;
    private final Channel channel;
    private final AtomicBoolean busy = new AtomicBoolean();
    private @Nullable Space scratch;
    private Mail mail;
    private Exchanger exchanger;
    private Spreading spreading;
    private Reducing reducing;
    private Shuffling shuffling;

    // For trading sizes before the data.
    private final long[] destStarts;
    private final long[] sourceStarts;
    private final MemorySegment sizes;
    private final MemorySegment pair = Arena.ofAuto().allocate(JAVA_LONG, 2);

    public Collectives(Fabric fabric, Group group, Heap heap, LocalKeys keys, Channel channel) {
        this.fabric = fabric;
        this.size = group.size();
        this.me = group.rank();
        this.group = group;
        this.heap = heap;
        this.keys = keys;
        this.channel = channel;
        this.destStarts = new long[size + 1];
        this.sourceStarts = new long[size + 1];
        this.sizes = Arena.ofAuto().allocate(JAVA_LONG, 2L * size);
    }

    /** Sets up the team's scratch memory, which the first call with good arguments does otherwise. Collective. */
    public void open() {
        ScratchLayout layout = new ScratchLayout(size);
        Placement placement = new Placement(group);
        Space space = Space.open(fabric, group, keys, layout.totalBytes, "making a team");
        try {
            space.cover(size > 1 ? layout.totalBytes : 0, "making a team");
        } catch (RuntimeException e) {
            space.close();
            throw e;
        }
        mail = new Mail(fabric, group, heap, space, channel);
        exchanger = new Exchanger(mail, layout, heap, space, channel, me);
        spreading = new Spreading(mail, exchanger, placement);
        reducing = new Reducing(exchanger, spreading, placement);
        shuffling = new Shuffling(exchanger, placement.all);
        scratch = space;
    }

    public void sync(Kind kind, long argument) {
        begin(kind, 0, argument);
        try {
            spreading.sync();
            if (kind != Kind.SYNC) {
                // A wait on the control links follows, which would not notice that one of these posts was lost.
                channel.quiet();
            }
        } catch (RuntimeException | Error e) {
            throw abandon(e);
        } finally {
            busy.setRelease(false);
        }
    }

    public void broadcast(MemorySegment dest, MemorySegment source, int root) {
        long bytes = dest.byteSize();
        checkBuffers(dest, me == root ? source : dest, 0);
        if (me == root) {
            requireSize("broadcast", dest, source.byteSize());
        }
        begin(Kind.BROADCAST, root, bytes);
        try {
            spreading.sync();
            if (me == root && !Copies.sameStart(dest, source)) {
                Copies.copy(source, 0, dest, 0, bytes);
            }
            spreading.broadcast(dest, bytes, root);
        } catch (RuntimeException | Error e) {
            throw abandon(e);
        } finally {
            end();
        }
    }

    public void allGather(MemorySegment dest, MemorySegment source) {
        long part = source.byteSize();
        requireSize("allGather", dest, part * size);
        checkBuffers(dest, source, part * me);
        begin(Kind.ALL_GATHER, 0, part);
        try {
            syncIfEmpty(part);
            gatherEqual(dest, source);
        } catch (RuntimeException | Error e) {
            throw abandon(e);
        } finally {
            end();
        }
    }

    public long collect(MemorySegment dest, MemorySegment source) {
        checkApart(dest, source);
        begin(Kind.COLLECT, 0, 0);
        long room = Long.MAX_VALUE;
        long total;
        try {
            pair.setAtIndex(JAVA_LONG, 0, source.byteSize());
            pair.setAtIndex(JAVA_LONG, 1, dest.byteSize());
            gatherEqual(sizes, pair);
            for (int rank = 0; rank < size; rank++) {
                destStarts[rank + 1] = destStarts[rank] + sizes.getAtIndex(JAVA_LONG, 2L * rank);
                room = Math.min(room, sizes.getAtIndex(JAVA_LONG, 2L * rank + 1));
            }
            total = destStarts[size];
            if (total <= room) {
                spreading.allGather(dest, source, destStarts);
            }
        } catch (RuntimeException | Error e) {
            throw abandon(e);
        } finally {
            end();
        }
        if (total > room) {
            throw new IllegalArgumentException("collect brings " + total + " bytes, but a member's dest holds only "
                    + room + ". Nothing was written.");
        }
        return total;
    }

    public void allToAll(MemorySegment dest, MemorySegment source) {
        long bytes = source.byteSize();
        requireSize("allToAll", dest, bytes);
        if (bytes % size != 0) {
            throw new IllegalArgumentException(
                    "allToAll cannot split " + bytes + " bytes evenly among " + size + " PEs");
        }
        checkBuffers(dest, source, 0);
        begin(Kind.ALL_TO_ALL, 0, bytes);
        try {
            syncIfEmpty(bytes);
            shuffling.allToAll(dest, source, bytes / size);
        } catch (RuntimeException | Error e) {
            throw abandon(e);
        } finally {
            end();
        }
    }

    public void allToAll(MemorySegment dest, long[] receivedBytes, MemorySegment source, long[] sendBytes) {
        checkParts(receivedBytes, source, sendBytes);
        checkApart(dest, source);
        begin(Kind.ALL_TO_ALL_UNEQUAL, 0, 0);
        long lacking;
        try {
            for (int rank = 0; rank < size; rank++) {
                sourceStarts[rank + 1] = sourceStarts[rank] + sendBytes[rank];
                sizes.setAtIndex(JAVA_LONG, rank, sendBytes[rank]);
            }
            shuffling.allToAll(sizes, sizes, Long.BYTES);
            for (int rank = 0; rank < size; rank++) {
                receivedBytes[rank] = sizes.getAtIndex(JAVA_LONG, rank);
                destStarts[rank + 1] = destStarts[rank] + receivedBytes[rank];
            }
            pair.setAtIndex(JAVA_LONG, 0, destStarts[size] - dest.byteSize());
            reducing.allReduce(pair, pair, Kernels.of(DataType.LONG, ReduceOp.MAX));
            lacking = pair.getAtIndex(JAVA_LONG, 0);
            if (lacking <= 0) {
                shuffling.allToAll(dest, destStarts, source, sourceStarts);
            }
        } catch (RuntimeException | Error e) {
            throw abandon(e);
        } finally {
            end();
        }
        if (lacking > 0) {
            throw new IllegalArgumentException("allToAll brings a member " + lacking
                    + " bytes more than its dest holds. Nothing was written; receivedBytes says what each needs.");
        }
    }

    public void allToAllStrided(
            MemorySegment dest, long destStride, MemorySegment source, long sourceStride, int element, long count) {
        if (element < 1 || element > Shuffling.PACK_BYTES || count < 0 || count > Long.MAX_VALUE / size) {
            throw new IllegalArgumentException("allToAllStrided takes elements of 1 to " + Shuffling.PACK_BYTES
                    + " bytes and a count of 0 or more, not " + element + " and " + count);
        }
        long destSpan = Transfers.span(destStride, element, count * size);
        long sourceSpan = Transfers.span(sourceStride, element, count * size);
        Channel.checkLocal(dest, 0, destSpan, true);
        Channel.checkLocal(source, 0, sourceSpan, false);
        if (Copies.overlap(dest, 0, destSpan, source, 0, sourceSpan)
                && !(Copies.sameStart(dest, source) && destStride == sourceStride)) {
            throw overlapping();
        }
        begin(Kind.ALL_TO_ALL_STRIDED, element, count);
        try {
            syncIfEmpty(count);
            shuffling.strided(dest, destStride, source, sourceStride, element, count);
        } catch (RuntimeException | Error e) {
            throw abandon(e);
        } finally {
            end();
        }
    }

    public void reduce(Kind kind, MemorySegment dest, MemorySegment source, DataType type, ReduceOp op) {
        Kernel kernel = Kernels.of(type, op);
        long bytes = source.byteSize();
        requireSize("A reduction", dest, bytes);
        if ((bytes & (type.bytes() - 1)) != 0) {
            throw new IllegalArgumentException(
                    bytes + " bytes are not a whole number of " + type + ". Pass a slice that is.");
        }
        checkBuffers(dest, source, 0);
        begin(kind, Call.detail(type, op), bytes);
        try {
            if (kind == Kind.ALL_REDUCE) {
                syncIfEmpty(bytes);
                reducing.allReduce(dest, source, kernel);
            } else {
                spreading.sync();
                reducing.scan(dest, source, kernel, kind == Kind.EXCLUSIVE_SCAN);
            }
        } catch (RuntimeException | Error e) {
            throw abandon(e);
        } finally {
            end();
        }
    }

    @Override
    public void close() {
        if (scratch != null) {
            scratch.close();
        }
    }

    private void gatherEqual(MemorySegment dest, MemorySegment source) {
        for (int rank = 0; rank <= size; rank++) {
            sourceStarts[rank] = rank * source.byteSize();
        }
        spreading.allGather(dest, source, sourceStarts);
    }

    private void syncIfEmpty(long amount) {
        if (amount == 0) {
            spreading.sync();
        }
    }

    private void begin(Kind kind, int detail, long amount) {
        fabric.check();
        if (busy.getAndSet(true)) {
            throw new IllegalStateException(
                    "Another thread is in a collective of this team. Give each thread a team of its own.");
        }
        if (scratch == null) {
            openLate();
        }
        mail.begin(kind, detail, amount);
    }

    private void openLate() {
        try {
            open();
        } catch (RuntimeException e) {
            busy.setRelease(false);
            throw e;
        }
    }

    private void end() {
        exchanger.forget();
        busy.setRelease(false);
    }

    /** A collective that one member has left cannot be finished or repeated, so the others must not wait for it. */
    private RuntimeException abandon(Throwable cause) {
        if (!fabric.hasEnded()) {
            fabric.group().job().abort("it left " + mail.describeCall() + " with " + cause);
        }
        return Fabric.unchecked(cause);
    }

    /** The source may lie apart from dest, or at {@code inPlaceOffset} in it. */
    private static void checkBuffers(MemorySegment dest, MemorySegment source, long inPlaceOffset) {
        Channel.checkLocal(dest, 0, 0, true);
        Channel.checkLocal(source, 0, 0, false);
        if (source.address() != dest.address() + inPlaceOffset
                && Copies.overlap(dest, 0, dest.byteSize(), source, 0, source.byteSize())) {
            throw overlapping();
        }
    }

    private static void checkApart(MemorySegment dest, MemorySegment source) {
        checkBuffers(dest, source, 0);
        if (Copies.overlap(dest, 0, dest.byteSize(), source, 0, source.byteSize())) {
            throw new IllegalArgumentException("dest and source overlap. With unequal sizes they must be apart.");
        }
    }

    private void checkParts(long[] receivedBytes, MemorySegment source, long[] sendBytes) {
        if (receivedBytes.length != size || sendBytes.length != size) {
            throw new IllegalArgumentException("allToAll takes one size for each of " + size + " PEs, not "
                    + sendBytes.length + " to send and " + receivedBytes.length + " to receive");
        }
        long used = 0;
        for (long bytes : sendBytes) {
            Channel.checkLocal(source, used, bytes, false);
            used += bytes;
        }
    }

    private static void requireSize(String call, MemorySegment dest, long bytes) {
        if (dest.byteSize() != bytes) {
            throw new IllegalArgumentException(call + " needs a dest of " + bytes + " bytes for this source, not "
                    + dest.byteSize() + ". Sizes are the segments' own: pass slices.");
        }
    }

    private static IllegalArgumentException overlapping() {
        return new IllegalArgumentException("dest and source overlap. They must be apart, or exactly in place.");
    }
}
