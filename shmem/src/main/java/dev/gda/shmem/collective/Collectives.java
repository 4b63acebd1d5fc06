package dev.gda.shmem.collective;

import static dev.gda.shmem.collective.BufferChecks.checkApart;
import static dev.gda.shmem.collective.BufferChecks.checkBuffers;
import static dev.gda.shmem.collective.BufferChecks.checkElements;
import static dev.gda.shmem.collective.BufferChecks.checkLocated;
import static dev.gda.shmem.collective.BufferChecks.checkParts;
import static dev.gda.shmem.collective.BufferChecks.checkReduction;
import static dev.gda.shmem.collective.BufferChecks.overlapping;
import static dev.gda.shmem.collective.BufferChecks.requireSize;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.concurrent.Waiter;
import dev.gda.api.os.Arenas;
import dev.gda.api.os.Memmove;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.control.Agreement;
import dev.gda.job.control.ThreadRanks;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.FailureState;
import dev.gda.shmem.DataType;
import dev.gda.shmem.PendingCollective;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.collective.CollectiveCall.Kind;
import dev.gda.shmem.memory.Segments;
import dev.gda.shmem.memory.WordAccess;
import dev.gda.shmem.reduce.Locations;
import dev.gda.shmem.reduce.Reducer;
import dev.gda.shmem.reduce.Reducers;
import dev.gda.shmem.transport.RemoteOps;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.IntSupplier;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One team's collectives: checks the arguments, then runs an algorithm. No member leaves a call before it has heard,
 * directly or not, from all others in the same call; where the data does not see to that, a sync comes first. That is
 * why a mismatch cannot pass unseen.
 */
public final class Collectives {
    private final Fabric fabric;
    private final FailureState failure;
    private final int[] worldPes;
    private final int size;
    private final int me;
    private final RemoteOps remote;
    private final TeamScratch scratch;
    private final StepBuffer steps;
    private final Barrier barrier;
    private final Broadcast broadcast;
    private final Gather gather;
    private final Reduction reduction;
    private final AllToAll allToAll;
    private final PiecewiseReduction piecewise;
    private final Reducers reducers = new Reducers();

    // Not an AtomicBoolean, whose VarHandle is slow until it has been compiled.
    private final AtomicInteger busy = new AtomicInteger();
    private final @Nullable TeamCheck check;
    private @Nullable Background background;

    private final SizeExchange sizes;
    private final long[] sourceStarts;
    private final MemorySegment wide = Arena.ofAuto().allocate(JAVA_LONG);
    private final MemorySegment narrow = wide.asSlice(0, Integer.BYTES);

    Collectives(CollectiveResources shared, int[] worldPes, int me, TeamScratch scratch, @Nullable TeamCheck check) {
        HostLayout hosts = new HostLayout(shared.fabric(), worldPes, me);
        this.fabric = shared.fabric();
        this.failure = fabric.failure();
        this.worldPes = worldPes;
        this.size = worldPes.length;
        this.me = me;
        this.remote = shared.remote();
        this.scratch = scratch;
        this.check = check;
        this.steps = new StepBuffer(shared, worldPes, me, scratch);
        SendRecv sendRecv = new SendRecv(steps, shared.heap(), scratch, remote, me);
        this.barrier = new Barrier(steps, hosts);
        this.broadcast = new Broadcast(sendRecv, hosts);
        this.gather = new Gather(broadcast, sendRecv, hosts);
        HostReduction direct = new HostReduction(steps, shared.heap(), scratch.local(), hosts.neighbours);
        this.reduction = new Reduction(sendRecv, direct, broadcast, gather, hosts);
        Workspace workspace = new Workspace(size);
        this.allToAll = new AllToAll(sendRecv, hosts.all, workspace);
        this.piecewise = new PiecewiseReduction(sendRecv, reduction, hosts, workspace);
        this.sourceStarts = new long[size + 1];
        this.sizes = new SizeExchange(gather, allToAll, reduction, hosts.all);
    }

    public int myPe() {
        return me;
    }

    /** Runs a step on every member and gathers the results. If it throws on any, all throw, and the team stays usable. */
    public List<WireReader> agree(Kind kind, long argument, Supplier<WireWriter> step) {
        return Agreement.run(kind.text, step, pe -> worldPes[pe], own -> {
            begin(kind, 0, argument);
            try {
                sizes.forGather(own.length, 0);
                long[] destStarts = sizes.destStarts;
                byte[] all = new byte[Math.toIntExact(destStarts[size])];
                gather.allGather(MemorySegment.ofArray(all), MemorySegment.ofArray(own), destStarts);
                return IntStream.range(0, size)
                        .mapToObj(pe -> Arrays.copyOfRange(all, (int) destStarts[pe], (int) destStarts[pe + 1]))
                        .toList();
            } catch (RuntimeException | Error e) {
                throw abandon(e);
            } finally {
                end();
            }
        });
    }

    /** Meets the members for the last time, and gives the scratch memory back. */
    public void destroy() {
        begin(Kind.DESTROY, 0, 0);
        try (var _ = fabric.setup().closing(steps.describeCall())) {
            barrier.sync();
            remote.quiet();
            // Whoever leaves this barrier knows that all members have completed their earlier posts.
            steps.beginLastCall();
            barrier.sync();
            remote.quiet();
        } catch (RuntimeException | Error e) {
            throw abandon(e);
        } finally {
            leaveCheck();
        }
        scratch.release();
    }

    /** Gives back the scratch memory of a team that has never been used. */
    public void discard() {
        scratch.release();
    }

    public void sync(Kind kind, long argument) {
        begin(kind, 0, argument);
        try {
            barrier.sync();
            if (kind != Kind.SYNC) {
                // A wait on the control links follows, which would not notice that one of these posts was lost.
                remote.quiet();
            }
        } catch (RuntimeException | Error e) {
            throw abandon(e);
        } finally {
            end();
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
            barrier.sync();
            if (me == root && !Segments.sameStart(dest, source)) {
                Memmove.copyMany(source, 0, dest, 0, bytes);
            }
            broadcast.run(dest, bytes, root);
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
            gather.allGatherEqual(dest, source, sourceStarts);
        } catch (RuntimeException | Error e) {
            throw abandon(e);
        } finally {
            end();
        }
    }

    public long collect(MemorySegment dest, MemorySegment source) {
        checkApart(dest, source);
        begin(Kind.COLLECT, 0, 0);
        long room;
        long total;
        try {
            room = sizes.forGather(source.byteSize(), dest.byteSize());
            total = sizes.destStarts[size];
            if (total <= room) {
                gather.allGather(dest, source, sizes.destStarts);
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
            allToAll.allToAll(dest, source, bytes / size);
        } catch (RuntimeException | Error e) {
            throw abandon(e);
        } finally {
            end();
        }
    }

    public void allToAll(MemorySegment dest, long[] receivedBytes, MemorySegment source, long[] sendBytes) {
        checkParts(size, receivedBytes, source, sendBytes);
        checkApart(dest, source);
        begin(Kind.ALL_TO_ALL_UNEQUAL, 0, 0);
        long lacking;
        try {
            for (int rank = 0; rank < size; rank++) {
                sourceStarts[rank + 1] = sourceStarts[rank] + sendBytes[rank];
            }
            lacking = sizes.forAllToAll(
                    sendBytes, receivedBytes, dest.byteSize(), reducers.of(DataType.LONG, ReduceOp.MAX));
            if (lacking <= 0) {
                allToAll.allToAll(dest, sizes.destStarts, source, sourceStarts);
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
        if (element < 1 || element > AllToAll.PACK_BYTES || count < 0 || count > Long.MAX_VALUE / size) {
            throw new IllegalArgumentException("allToAllStrided takes elements of 1 to " + AllToAll.PACK_BYTES
                    + " bytes and a count of 0 or more, not " + element + " and " + count);
        }
        long destSpan = Segments.span(destStride, element, count * size);
        long sourceSpan = Segments.span(sourceStride, element, count * size);
        Segments.checkLocal(dest, 0, destSpan, true);
        Segments.checkLocal(source, 0, sourceSpan, false);
        if (Segments.overlap(dest, 0, destSpan, source, 0, sourceSpan)
                && !(Segments.sameStart(dest, source) && destStride == sourceStride)) {
            throw overlapping();
        }
        begin(Kind.ALL_TO_ALL_STRIDED, element, count);
        try {
            syncIfEmpty(count);
            allToAll.strided(dest, destStride, source, sourceStride, element, count);
        } catch (RuntimeException | Error e) {
            throw abandon(e);
        } finally {
            end();
        }
    }

    public void reduce(Kind kind, MemorySegment dest, MemorySegment source, DataType type, ReduceOp op) {
        Reducer reducer = reducers.of(type, op);
        checkReduction(dest, source, type, op);
        long bytes = source.byteSize();
        begin(kind, CollectiveCall.detail(type, op, 0), bytes);
        try {
            if (kind == Kind.ALL_REDUCE || kind == Kind.ALL_REDUCE_ASYNC) {
                syncIfEmpty(bytes);
                reduction.allReduce(dest, source, reducer);
            } else {
                barrier.sync();
                reduction.scan(dest, source, reducer, kind == Kind.EXCLUSIVE_SCAN);
            }
        } catch (RuntimeException | Error e) {
            throw abandon(e);
        } finally {
            end();
        }
    }

    /** Reduces one element of 4 or 8 bytes, given and returned as its bits. */
    public long allReduce(long bits, DataType type, ReduceOp op) {
        Reducer reducer = reducers.of(type, op);
        MemorySegment word = type.bytes() == Long.BYTES ? wide : narrow;
        begin(Kind.ALL_REDUCE, CollectiveCall.detail(type, op, 0), type.bytes());
        try {
            WordAccess.store(word, 0, type.bytes(), bits);
            reduction.allReduce(word, word, reducer);
            return WordAccess.load(word, 0, type.bytes());
        } catch (RuntimeException | Error e) {
            throw abandon(e);
        } finally {
            end();
        }
    }

    public void reduce(MemorySegment dest, MemorySegment source, DataType type, ReduceOp op, int root) {
        Reducer reducer = reducers.of(type, op);
        if (me == root) {
            checkReduction(dest, source, type, op);
        } else {
            checkElements(source, "source", type, op);
        }
        Segments.checkLocal(source, 0, 0, false);
        run(Kind.REDUCE, CollectiveCall.detail(type, op, root), source.byteSize(), () -> {
            barrier.sync();
            piecewise.reduce(dest, source, reducer, root);
        });
    }

    public void reduceScatter(MemorySegment dest, MemorySegment source, DataType type, ReduceOp op) {
        long part = dest.byteSize();
        if (source.byteSize() != part * size) {
            throw new IllegalArgumentException("reduceScatter among " + size + " PEs needs a source of " + part * size
                    + " bytes for this dest, not " + source.byteSize() + ". Sizes are the segments' own: pass slices.");
        }
        Reducer reducer = reducers.of(type, op);
        checkElements(dest, "dest", type, op);
        Reducers.requireType(source, "source", type, op);
        checkBuffers(dest, source, -part * me);
        run(Kind.REDUCE_SCATTER, CollectiveCall.detail(type, op, 0), source.byteSize(), () -> {
            syncIfEmpty(part);
            piecewise.reduceScatter(dest, source, reducer);
        });
    }

    public void allReduceWithLocation(MemorySegment values, MemorySegment locations, DataType type, ReduceOp op) {
        Locations reducer = reducers.withLocation(type, op);
        checkLocated(values, locations, type, op);
        run(Kind.WITH_LOCATION, CollectiveCall.detail(type, op, 0), values.byteSize(), () -> {
            syncIfEmpty(values.byteSize());
            piecewise.allReduce(values, locations, reducer);
        });
    }

    public PendingCollective syncAsync() {
        return start(Kind.SYNC_ASYNC, () -> run(Kind.SYNC_ASYNC, 0, 0, barrier::sync), () -> {});
    }

    public PendingCollective allReduceAsync(MemorySegment dest, MemorySegment source, DataType type, ReduceOp op) {
        var _ = reducers.of(type, op);
        checkReduction(dest, source, type, op);
        Kind kind = Kind.ALL_REDUCE_ASYNC;
        if (check == null && !Arenas.isConfined(dest) && !Arenas.isConfined(source)) {
            return start(kind, () -> reduce(kind, dest, source, type, op), () -> {});
        }
        // The other thread may not touch these; and under the check, the result comes as late as it may.
        MemorySegment copy =
                Arena.ofAuto().allocate(source.byteSize(), Long.BYTES).copyFrom(source);
        Runnable finish = () -> dest.copyFrom(copy);
        return start(
                kind,
                () -> reduce(kind, copy, copy, type, op),
                check == null ? finish : check.poison(dest, source, finish));
    }

    /**
     * A collective whose messages are the caller's, and move in {@link #whileWaiting}. They must let each member hear from
     * all others.
     *
     * @param awaited gives a member that this one still waits for, or a negative number at the end
     */
    public void await(Kind kind, long argument, IntSupplier awaited) {
        run(kind, 0, argument, () -> {
            long wait = Waiter.BEGIN;
            for (int rank; (rank = awaited.getAsInt()) >= 0; ) {
                wait = steps.pause(wait, steps.peer(rank));
            }
        });
    }

    /** Has each step of a wait in a collective run {@code work}, which returns whether it did any, and must not wait. */
    public void whileWaiting(@Nullable BooleanSupplier work) {
        steps.whileWaiting(work);
    }

    /** Returns how many collectives this member has begun. It wraps. */
    public int calls() {
        return steps.calls();
    }

    private PendingCollective start(Kind kind, Runnable call, Runnable finish) {
        failure.check();
        if (background == null) {
            background = new Background(fabric.waiter(), steps);
        }
        PendingCollective pending = background.start(kind.text, call, finish);
        return check == null ? pending : check.started(pending);
    }

    /** For the calls that can afford a lambda. */
    private void run(Kind kind, int detail, long amount, Runnable algorithm) {
        begin(kind, detail, amount);
        try {
            algorithm.run();
        } catch (RuntimeException | Error e) {
            throw abandon(e);
        } finally {
            end();
        }
    }

    private void syncIfEmpty(long amount) {
        if (amount == 0) {
            barrier.sync();
        }
    }

    private void begin(Kind kind, int detail, long amount) {
        failure.check();
        if (background != null) {
            background.drain();
            failure.check();
        }
        if (busy.getAndSet(1) != 0) {
            throw new IllegalStateException(
                    "Another thread is in a collective of this team, or this is a handler inside"
                            + " one. Give each thread a team of its own, and call no collective from a handler.");
        }
        steps.begin(kind, detail, amount);
        if (check != null && kind != Kind.SYNC_ASYNC && kind != Kind.ALL_REDUCE_ASYNC) {
            stepOfCheck(check::enter);
        }
    }

    private void end() {
        leaveCheck();
        busy.setRelease(0);
    }

    private void leaveCheck() {
        if (check != null) {
            stepOfCheck(check::leave);
        }
    }

    private void stepOfCheck(Runnable step) {
        try {
            step.run();
        } catch (RuntimeException e) {
            throw abandon(e);
        }
    }

    /** A collective that one member has left cannot be finished or repeated, so the others must not wait for it. */
    private RuntimeException abandon(Throwable cause) {
        failure.abort("it left " + steps.describeCall() + " with " + cause);
        return ThreadRanks.unchecked(cause);
    }
}
