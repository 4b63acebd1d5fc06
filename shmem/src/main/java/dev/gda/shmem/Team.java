package dev.gda.shmem;

import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.fabric.FailureState;
import dev.gda.shmem.collective.CollectiveCall;
import dev.gda.shmem.collective.Collectives;
import dev.gda.shmem.collective.TeamSetup;
import dev.gda.shmem.core.ShmemEngine;
import dev.gda.shmem.transport.Transfers;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Some PEs, numbered from 0, and the collectives among them.
 *
 * <p>Every member makes the same collective calls in the same order, from one thread at a time; different teams may run
 * on different threads. Calls may follow each other with no barrier. Buffers are any segments, sized as the segments
 * are, and are free again on return; symmetric ones save a copy. A bad argument throws before anything is sent. If
 * members call different collectives or give different sizes, or one is interrupted or times out inside a collective,
 * the job fails with an error that says so.
 */
public final class Team implements AutoCloseable {
    /** What {@link #translatePe} gives for a PE that is not in the other team. */
    public static final int NOT_A_MEMBER = -1;

    /**
     * The caller's two teams in a grid.
     *
     * @param row the PEs with the caller's y, numbered by x
     * @param column the PEs with the caller's x, numbered by y
     */
    public record Grid(Team row, Team column) implements AutoCloseable {
        @Override
        public void close() {
            try (row) {
                column.close();
            }
        }
    }

    private static final MemorySegment NOTHING = MemorySegment.NULL;

    private final ShmemEngine engine;
    private final int[] worldPes;
    private final boolean predefined;
    private final Collectives collectives;
    private volatile boolean destroyed;

    private Team(ShmemEngine engine, int[] worldPes, Collectives collectives, boolean predefined) {
        this.engine = engine;
        this.worldPes = worldPes;
        this.collectives = collectives;
        this.predefined = predefined;
    }

    /** Collective over the world, in which each PE gives a team that it is in. */
    static Team predefined(ShmemEngine engine, int[] worldPes) {
        Collectives made = new TeamSetup(engine.forTeams, worldPes, worldPes)
                .open(step -> engine.fabric.setup().agree("making a team", step), false);
        return new Team(engine, worldPes, Objects.requireNonNull(made), true);
    }

    public int myPe() {
        return collectives.myPe();
    }

    public int nPes() {
        return worldPes.length;
    }

    /** Returns the number that this team's {@code pe} has in {@code other}, or {@link #NOT_A_MEMBER}. */
    public int translatePe(int pe, Team other) {
        requireAlive();
        other.requireAlive();
        int worldPe = worldPes[checkPe(pe)];
        return IntStream.range(0, other.nPes())
                .filter(i -> other.worldPes[i] == worldPe)
                .findFirst()
                .orElse(NOT_A_MEMBER);
    }

    /** Returns a new context, whose operations name PEs by this team's numbers. Not collective. */
    public Context createContext() {
        engine.requireRoomForContext();
        return Context.create(engine, this, collectives());
    }

    /**
     * Makes a team of the PEs {@code start}, {@code start + stride}, and so on, in that order. The stride may be
     * negative. Collective over this team.
     *
     * @return the new team, or null on a PE outside it
     * @throws dev.gda.api.GdaException on all PEs, if a host lacks the descriptors or mappings; the job goes on
     */
    public @Nullable Team splitStrided(int start, int stride, int size) {
        long last = start + (size - 1L) * stride;
        if (size < 1 || start < 0 || start >= nPes() || last < 0 || last >= nPes() || (stride == 0 && size > 1)) {
            throw new IllegalArgumentException("Invalid split: start " + start + ", stride " + stride + " and size "
                    + size + " do not name distinct PEs from 0 to " + (nPes() - 1));
        }
        return split(
                CollectiveCall.Kind.SPLIT_STRIDED, ((long) start * nPes() + last) * nPes() + size, start, stride, size);
    }

    /**
     * Places each PE at x = pe mod {@code xRange}, y = pe div {@code xRange}; the last row may be short. Collective over
     * this team.
     */
    public Grid split2d(int xRange) {
        if (xRange < 1) {
            throw new IllegalArgumentException("Invalid split: a row needs 1 PE or more, not " + xRange);
        }
        int width = Math.min(xRange, nPes());
        int x = myPe() % width;
        int rowStart = myPe() - x;
        CollectiveCall.Kind kind = CollectiveCall.Kind.SPLIT_2D;
        Team row = Objects.requireNonNull(split(kind, width, rowStart, 1, Math.min(width, nPes() - rowStart)));
        try {
            return new Grid(row, Objects.requireNonNull(split(kind, width, x, width, Math.ceilDiv(nPes() - x, width))));
        } catch (RuntimeException e) {
            throw Cleanup.after(e, row.collectives::discard);
        }
    }

    /**
     * Makes a team for each colour, whose members are numbered by key, and by their numbers here where keys are equal.
     * Collective over this team.
     *
     * @param colour 0 or more, or {@link #NOT_A_MEMBER} to stay out
     * @return the caller's new team, or null if it stays out
     */
    public @Nullable Team split(int colour, int key) {
        if (colour < NOT_A_MEMBER) {
            throw new IllegalArgumentException(
                    "Invalid split: a colour is 0 or more, or Team.NOT_A_MEMBER to stay out, not " + colour);
        }
        CollectiveCall.Kind kind = CollectiveCall.Kind.SPLIT;
        List<WireReader> wishes = collectives()
                .agree(kind, 0, () -> new WireWriter().putInt(colour).putInt(key));
        int[] colours = wishes.stream().mapToInt(WireReader::getInt).toArray();
        int[] keys = wishes.stream().mapToInt(WireReader::getInt).toArray();
        int[] members = IntStream.range(0, nPes())
                .filter(pe -> colour != NOT_A_MEMBER && colours[pe] == colour)
                .boxed()
                .sorted(Comparator.comparingInt(pe -> keys[pe]))
                .mapToInt(Integer::intValue)
                .toArray();
        return split(kind, 0, members);
    }

    /** Waits until all members have called it. It completes no puts. */
    public void sync() {
        collectives().sync(CollectiveCall.Kind.SYNC, 0);
    }

    /** Starts a {@link #sync}. A team's collectives run in the order of their calls, so a later one waits for this. */
    public PendingCollective syncAsync() {
        return collectives().syncAsync();
    }

    /** Copies the root's {@code source} to {@code dest} on all members, the root too. Only the root's source is read. */
    public void broadcast(MemorySegment dest, MemorySegment source, int root) {
        uses(NOTHING, myPe() == root ? source : NOTHING);
        collectives().broadcast(dest, source, checkPe(root));
        uses(dest, NOTHING);
    }

    /** Fills {@code dest} with every member's {@code source}, in order. In place, the source is this PE's part of dest. */
    public void allGather(MemorySegment dest, MemorySegment source) {
        uses(dest, source);
        collectives().allGather(dest, source);
    }

    /**
     * As {@link #allGather} with sources of any sizes, and returns how many bytes arrived.
     *
     * @throws IllegalArgumentException on all members, if a {@code dest} is too small; the team stays usable
     */
    public long collect(MemorySegment dest, MemorySegment source) {
        uses(NOTHING, source);
        long bytes = collectives().collect(dest, source);
        used(dest, true, 0, bytes, 1);
        return bytes;
    }

    /** Sends part {@code i} of {@code source} to member {@code i}, where it becomes this PE's part of {@code dest}. */
    public void allToAll(MemorySegment dest, MemorySegment source) {
        uses(dest, source);
        collectives().allToAll(dest, source);
    }

    /**
     * As {@link #allToAll(MemorySegment, MemorySegment)} with parts of unequal sizes, packed in order in both segments.
     *
     * @param receivedBytes is filled with the size of the part from each member
     * @param sendBytes the size of the part for each member
     * @throws IllegalArgumentException on all members, if a {@code dest} is too small; the team stays usable, and
     *     {@code receivedBytes} says what is needed
     */
    public void allToAll(MemorySegment dest, long[] receivedBytes, MemorySegment source, long[] sendBytes) {
        collectives().allToAll(dest, receivedBytes, source, sendBytes);
        if (engine.check != null) {
            used(source, false, 0, Arrays.stream(sendBytes).sum(), 1);
            used(dest, true, 0, Arrays.stream(receivedBytes).sum(), 1);
        }
    }

    /** An all-to-all of {@code count} elements per member, where consecutive elements start a stride of bytes apart. */
    public void allToAllStrided(
            MemorySegment dest,
            long destStride,
            MemorySegment source,
            long sourceStride,
            int elementBytes,
            long count) {
        collectives().allToAllStrided(dest, destStride, source, sourceStride, elementBytes, count);
        used(source, false, sourceStride, elementBytes, count * nPes());
        used(dest, true, destStride, elementBytes, count * nPes());
    }

    /**
     * Combines all members' {@code source}, element by element, into every {@code dest}. All get the same bits, and so
     * does every run with the same sizes and the same placement of PEs on hosts.
     */
    public void allReduce(MemorySegment dest, MemorySegment source, DataType type, ReduceOp op) {
        uses(dest, source);
        collectives().reduce(CollectiveCall.Kind.ALL_REDUCE, dest, source, type, op);
    }

    /** Returns all members' values combined. */
    public long allReduce(long value, ReduceOp op) {
        return collectives().allReduce(value, DataType.LONG, op);
    }

    public int allReduce(int value, ReduceOp op) {
        return (int) collectives().allReduce(value, DataType.INT, op);
    }

    public double allReduce(double value, ReduceOp op) {
        return Double.longBitsToDouble(collectives().allReduce(Double.doubleToRawLongBits(value), DataType.DOUBLE, op));
    }

    public float allReduce(float value, ReduceOp op) {
        return Float.intBitsToFloat((int) collectives().allReduce(Float.floatToRawIntBits(value), DataType.FLOAT, op));
    }

    /** Starts an {@code allReduce}, in order as {@link #syncAsync} is. Leave both buffers alone until it is complete. */
    public PendingCollective allReduceAsync(MemorySegment dest, MemorySegment source, DataType type, ReduceOp op) {
        uses(NOTHING, source);
        return collectives().allReduceAsync(dest, source, type, op);
    }

    /**
     * Returns the {@code MIN} or {@code MAX} of all members' values, with the location that came with it: a PE's number, an
     * index, or whatever the caller likes. Among equal values, the least location wins.
     */
    public LocatedLong allReduceWithLocation(long value, long location, ReduceOp op) {
        long[] values = {value};
        long winner = locate(MemorySegment.ofArray(values), location, DataType.LONG, op);
        return new LocatedLong(values[0], winner);
    }

    /** As for longs. Values are ordered as by {@link Math#min(double, double)}, so a NaN wins. */
    public LocatedDouble allReduceWithLocation(double value, long location, ReduceOp op) {
        double[] values = {value};
        long winner = locate(MemorySegment.ofArray(values), location, DataType.DOUBLE, op);
        return new LocatedDouble(values[0], winner);
    }

    /** The same element by element and in place, for ints, longs, floats or doubles with a long location each. */
    public void allReduceWithLocation(MemorySegment values, MemorySegment locations, DataType type, ReduceOp op) {
        uses(values, NOTHING);
        uses(locations, NOTHING);
        collectives().allReduceWithLocation(values, locations, type, op);
    }

    /** As {@code allReduce}, but only the root gets the result. The other members' {@code dest} is ignored. */
    public void reduce(MemorySegment dest, MemorySegment source, DataType type, ReduceOp op, int root) {
        uses(myPe() == root ? dest : NOTHING, source);
        collectives().reduce(dest, source, type, op, checkPe(root));
    }

    /** Combines part {@code i} of all sources into member {@code i}'s {@code dest}. In place, dest is that part. */
    public void reduceScatter(MemorySegment dest, MemorySegment source, DataType type, ReduceOp op) {
        uses(dest, source);
        collectives().reduceScatter(dest, source, type, op);
    }

    /** As {@code allReduce}, over the members up to and including this one. */
    public void inclusiveScan(MemorySegment dest, MemorySegment source, DataType type, ReduceOp op) {
        uses(dest, source);
        collectives().reduce(CollectiveCall.Kind.INCLUSIVE_SCAN, dest, source, type, op);
    }

    /** As {@code allReduce}, over the members before this one. PE 0 gets zeros, whatever the operation. */
    public void exclusiveScan(MemorySegment dest, MemorySegment source, DataType type, ReduceOp op) {
        uses(dest, source);
        collectives().reduce(CollectiveCall.Kind.EXCLUSIVE_SCAN, dest, source, type, op);
    }

    /**
     * Destroys the team and its contexts; teams split from it live on. Collective. The world and shared teams end only
     * with their {@link Shmem}, and ignore this. If it throws and the job goes on, nothing has changed.
     */
    @Override
    public void close() {
        if (predefined || destroyed) {
            return;
        }
        FailureState failure = engine.fabric.failure();
        try {
            engine.contextsOf(collectives).forEach(Transfers::quietBeforeClose);
            if (!failure.hasEnded()) {
                collectives.destroy();
                destroyed = true;
            }
        } finally {
            if (destroyed || failure.hasEnded()) {
                destroyed = true;
                engine.contextsOf(collectives).forEach(engine::close);
            }
        }
    }

    int[] worldPes() {
        return worldPes;
    }

    Collectives collectives() {
        requireAlive();
        return collectives;
    }

    private long locate(MemorySegment value, long location, DataType type, ReduceOp op) {
        long[] locations = {location};
        allReduceWithLocation(value, MemorySegment.ofArray(locations), type, op);
        return locations[0];
    }

    private @Nullable Team split(CollectiveCall.Kind kind, long argument, int start, int stride, int size) {
        return split(
                kind,
                argument,
                IntStream.range(0, size).map(i -> start + i * stride).toArray());
    }

    private @Nullable Team split(CollectiveCall.Kind kind, long argument, int[] members) {
        Collectives parent = collectives();
        int[] inWorld = Arrays.stream(members).map(pe -> worldPes[pe]).toArray();
        Collectives made =
                new TeamSetup(engine.forTeams, members, inWorld).open(step -> parent.agree(kind, argument, step), true);
        return made == null ? null : new Team(engine, inWorld, made, false);
    }

    /** Tells the check of buffers that a collective uses whole. */
    private void uses(MemorySegment written, MemorySegment read) {
        if (engine.check != null) {
            engine.check.checker.use(read, false);
            engine.check.checker.use(written, true);
        }
    }

    /** Tells the check of the pieces of a buffer that a collective has used. */
    private void used(MemorySegment buffer, boolean written, long stride, long bytes, long pieces) {
        for (long piece = 0; engine.check != null && piece < pieces; piece++) {
            engine.check.checker.use(buffer.asSlice(piece * stride, bytes), written);
        }
    }

    private int checkPe(int pe) {
        if (pe < 0 || pe >= nPes()) {
            throw Transfers.noSuchPe(pe, nPes());
        }
        return pe;
    }

    private void requireAlive() {
        if (destroyed) {
            throw new IllegalStateException("This team has been destroyed");
        }
    }
}
