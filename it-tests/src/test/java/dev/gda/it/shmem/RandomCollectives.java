package dev.gda.it.shmem;

import static dev.gda.it.shmem.Data.assertSame;
import static dev.gda.it.shmem.Data.zeros;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.Team;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * Seeded collectives back to back, each checked against a serial reference. All members draw the same calls, while each
 * draws the place of its own buffers: symmetric, native or an array, at any alignment.
 */
public final class RandomCollectives {
    private static final int GUARD = 16;
    private static final byte GUARD_BYTE = 0x5a;

    private final long largest;
    private final MemorySegment[][] areas;
    private final SplittableRandom own;
    private SplittableRandom agreed;
    private Team team;
    private MemorySegment guarded;

    /** Collective over the world. No buffer exceeds {@code largest}. */
    public RandomCollectives(Shmem shmem, long seed, long largest) {
        long room = largest + 4 * GUARD;
        this.largest = largest;
        this.own = new SplittableRandom(seed * 31 + shmem.myPe());
        this.areas = new MemorySegment[2][];
        for (int side = 0; side < 2; side++) {
            MemorySegment symmetric = shmem.malloc(room);
            areas[side] =
                    new MemorySegment[] {symmetric, symmetric, Arena.ofAuto().allocate(room), zeros(room)};
        }
    }

    public void run(Team members, long seed, int calls) {
        team = members;
        agreed = new SplittableRandom(seed);
        for (int call = 0; call < calls; call++) {
            int kind = agreed.nextInt(14);
            try {
                switch (kind) {
                    case 0 -> broadcast(size(largest));
                    case 1 -> allGather(size(largest / team.nPes()));
                    case 2 -> collect();
                    case 3 -> allToAll(size(largest / team.nPes()));
                    case 4 -> allToAllUnequal();
                    case 5 -> allToAllStrided();
                    case 13 -> withLocation(size(largest / Long.BYTES));
                    default -> {
                        DataType type = pick(List.of(DataType.values()));
                        ReduceOp op = pick(Reference.operations(type));
                        if (kind == 12) {
                            reduceScatter(type, op, size(largest / team.nPes()));
                        } else {
                            reduce(kind - 6, type, op, size(largest));
                        }
                    }
                }
            } catch (AssertionError e) {
                throw new AssertionError("Seed " + seed + ", call " + call + " on PE " + team.myPe() + " of "
                        + team.nPes() + ": " + e.getMessage());
            }
        }
    }

    /** Runs each collective with the most bytes, where the algorithms for long data take over. */
    void runLargest(Team members, long seed) {
        team = members;
        agreed = new SplittableRandom(seed);
        broadcast(largest);
        allGather(largest / team.nPes());
        allToAll(largest / team.nPes());
        for (int form = 0; form < 5; form++) {
            reduce(form, DataType.DOUBLE, ReduceOp.SUM, largest);
        }
        reduceScatter(DataType.COMPLEX_DOUBLE, ReduceOp.PROD, largest / team.nPes());
        withLocation(largest / 64);
    }

    void runAllToAlls(Team members, long seed, long[] parts) {
        team = members;
        agreed = new SplittableRandom(seed);
        LongStream.of(parts).forEach(this::allToAll);
    }

    /** Runs every operation on every type. */
    void runAllTypes(Team members, long seed) {
        team = members;
        agreed = new SplittableRandom(seed);
        for (DataType type : DataType.values()) {
            Reference.operations(type).forEach(op -> reduce(2, type, op, 64 + agreed.nextInt(600)));
        }
    }

    private void broadcast(long bytes) {
        int root = agreed.nextInt(team.nPes());
        MemorySegment data = Data.random(agreed.nextLong(), bytes);
        MemorySegment dest = dest(bytes);
        team.broadcast(dest, team.myPe() == root ? source(data, dest) : MemorySegment.NULL, root);
        check(dest, data, "broadcast from " + root);
    }

    private void allGather(long part) {
        MemorySegment all = Data.random(agreed.nextLong(), part * team.nPes());
        MemorySegment dest = dest(all.byteSize());
        long mine = part * team.myPe();
        team.allGather(dest, source(all.asSlice(mine, part), dest.asSlice(mine, part)));
        check(dest, all, "allGather");
    }

    private void collect() {
        long[] parts = parts();
        MemorySegment all = Data.random(agreed.nextLong(), LongStream.of(parts).sum());
        MemorySegment dest = dest(all.byteSize());
        assertThat(team.collect(dest, source(part(all, parts, team.myPe()), null)))
                .isEqualTo(all.byteSize());
        check(dest, all, "collect");
    }

    private void allToAll(long part) {
        List<MemorySegment> sent = inputs(pe -> part * team.nPes());
        MemorySegment dest = dest(part * team.nPes());
        team.allToAll(dest, source(sent.get(team.myPe()), dest));
        check(dest, joined(pe -> sent.get(pe).asSlice(part * team.myPe(), part)), "allToAll");
    }

    private void allToAllUnequal() {
        long[][] parts = IntStream.range(0, team.nPes()).mapToObj(_ -> parts()).toArray(long[][]::new);
        List<MemorySegment> sent = inputs(pe -> LongStream.of(parts[pe]).sum());
        MemorySegment expected = joined(pe -> part(sent.get(pe), parts[pe], team.myPe()));
        MemorySegment dest = dest(expected.byteSize());
        long[] received = new long[team.nPes()];
        team.allToAll(dest, received, source(sent.get(team.myPe()), null), parts[team.myPe()]);
        for (int pe = 0; pe < team.nPes(); pe++) {
            assertThat(received[pe]).isEqualTo(parts[pe][team.myPe()]);
        }
        check(dest, expected, "allToAll with unequal sizes");
    }

    private void allToAllStrided() {
        int element = pick(List.of(1, 4, 8, 100));
        long destStride = element * agreed.nextLong(1, 4);
        long sourceStride = element * agreed.nextLong(1, 4);
        long count = size(Math.min(2000, largest / team.nPes() / element / 3));
        long elements = count * team.nPes();
        List<MemorySegment> sent = inputs(pe -> elements * sourceStride);
        MemorySegment expected = zeros(elements * destStride).fill(GUARD_BYTE);
        for (long i = 0; i < elements; i++) {
            long from = (team.myPe() * count + i % count) * sourceStride;
            MemorySegment.copy(sent.get((int) (i / count)), from, expected, i * destStride, element);
        }
        MemorySegment dest = dest(expected.byteSize());
        team.allToAllStrided(dest, destStride, source(sent.get(team.myPe()), null), sourceStride, element, count);
        check(dest, expected, "allToAllStrided");
    }

    /** Form 0 is an exclusive scan, 1 an inclusive one, 3 reduces to a root, 4 in the background, and the rest on all. */
    private void reduce(int form, DataType type, ReduceOp op, long most) {
        long bytes = most / type.bytes() * type.bytes();
        List<MemorySegment> inputs = operands(bytes, type);
        int root = agreed.nextInt(team.nPes());
        boolean getsResult = form != 3 || team.myPe() == root;
        MemorySegment dest = dest(bytes);
        MemorySegment source = source(inputs.get(team.myPe()), dest);
        switch (form) {
            case 0 -> team.exclusiveScan(dest, source, type, op);
            case 1 -> team.inclusiveScan(dest, source, type, op);
            case 3 -> team.reduce(getsResult ? dest : MemorySegment.NULL, source, type, op, root);
            case 4 -> team.allReduceAsync(dest, source, type, op).await();
            default -> team.allReduce(dest, source, type, op);
        }
        if (!source.equals(dest) || !getsResult) {
            assertSame(source, inputs.get(team.myPe()), "the source of a reduction");
        }
        if (!getsResult) {
            return;
        }
        MemorySegment expected = Reference.reduce(inputs, form < 2 ? team.myPe() + form : team.nPes(), type, op);
        check(
                Reference.withoutNegativeZeros(dest, type),
                Reference.withoutNegativeZeros(expected, type),
                op + " of " + type + ", form " + form);
    }

    private void reduceScatter(DataType type, ReduceOp op, long most) {
        long part = most / type.bytes() * type.bytes();
        long mine = part * team.myPe();
        List<MemorySegment> inputs = operands(part * team.nPes(), type);
        MemorySegment after = zeros(part * team.nPes()).copyFrom(inputs.get(team.myPe()));
        MemorySegment source = source(after, null);
        MemorySegment dest = dest(part);
        if (own.nextBoolean()) {
            team.reduceScatter(dest, source, type, op);
        } else {
            team.reduceScatter(source.asSlice(mine, part), source, type, op);
            after.asSlice(mine).copyFrom(dest.copyFrom(source.asSlice(mine, part)));
        }
        assertSame(source, after, "the source of reduceScatter");
        MemorySegment expected = Reference.reduce(inputs, team.nPes(), type, op).asSlice(mine, part);
        check(
                Reference.withoutNegativeZeros(dest, type),
                Reference.withoutNegativeZeros(expected, type),
                "reduceScatter, " + op + " of " + type);
    }

    /** Floating-point operands have few values, so many tie. */
    private void withLocation(long count) {
        DataType type = pick(List.of(DataType.INT, DataType.LONG, DataType.FLOAT, DataType.DOUBLE));
        ReduceOp op = pick(List.of(ReduceOp.MIN, ReduceOp.MAX));
        List<MemorySegment> values = operands(count * type.bytes(), type);
        List<MemorySegment> places = inputs(_ -> count * Long.BYTES);
        MemorySegment winners = Reference.reduce(values, team.nPes(), type, op);
        long[] expected = new long[(int) count];
        for (int i = 0; i < count; i++) {
            long at = (long) i * type.bytes();
            long end = at + type.bytes();
            expected[i] = Long.MAX_VALUE;
            for (int pe = 0; pe < team.nPes(); pe++) {
                if (MemorySegment.mismatch(values.get(pe), at, end, winners, at, end) < 0) {
                    expected[i] = Math.min(expected[i], places.get(pe).getAtIndex(JAVA_LONG_UNALIGNED, i));
                }
            }
        }
        MemorySegment dest = dest(winners.byteSize()).copyFrom(values.get(team.myPe()));
        MemorySegment locations = source(places.get(team.myPe()), null);
        team.allReduceWithLocation(dest, locations, type, op);
        check(dest, winners, op + " of " + type + " with location");
        assertSame(locations, MemorySegment.ofArray(expected), "the locations");
    }

    private List<MemorySegment> operands(long bytes, DataType type) {
        long seed = agreed.nextLong();
        return IntStream.range(0, team.nPes())
                .mapToObj(pe -> Reference.operands(seed + pe, bytes, type))
                .toList();
    }

    private MemorySegment dest(long bytes) {
        guarded = place(0, bytes + 2 * GUARD).fill(GUARD_BYTE);
        return guarded.asSlice(GUARD, bytes);
    }

    /** Puts the data in some buffer, which may be {@code inPlace} unless that is null. */
    private MemorySegment source(MemorySegment data, MemorySegment inPlace) {
        return (inPlace != null && own.nextInt(3) == 0 ? inPlace : place(1, data.byteSize())).copyFrom(data);
    }

    private MemorySegment place(int side, long bytes) {
        return areas[side][own.nextInt(areas[side].length)].asSlice(own.nextInt(GUARD), bytes);
    }

    private void check(MemorySegment dest, MemorySegment expected, String what) {
        assertSame(dest, expected, what);
        MemorySegment guard = zeros(GUARD).fill(GUARD_BYTE);
        assertSame(guarded.asSlice(0, GUARD), guard, "the bytes before the dest of " + what);
        assertSame(guarded.asSlice(guarded.byteSize() - GUARD), guard, "the bytes after the dest of " + what);
    }

    /** Zero now and then, and otherwise each order of magnitude as often as any other. */
    private long size(long most) {
        return agreed.nextInt(10) == 0 || most == 0 ? 0 : (long) Math.pow(most, agreed.nextDouble());
    }

    private long[] parts() {
        return LongStream.generate(() -> size(largest / team.nPes()))
                .limit(team.nPes())
                .toArray();
    }

    private <T> T pick(List<T> choices) {
        return choices.get(agreed.nextInt(choices.size()));
    }

    private List<MemorySegment> inputs(IntFunction<Long> bytesOfPe) {
        return IntStream.range(0, team.nPes())
                .mapToObj(pe -> Data.random(agreed.nextLong(), bytesOfPe.apply(pe)))
                .toList();
    }

    private MemorySegment joined(IntFunction<MemorySegment> partOfPe) {
        List<MemorySegment> parts =
                IntStream.range(0, team.nPes()).mapToObj(partOfPe).toList();
        MemorySegment all =
                zeros(parts.stream().mapToLong(MemorySegment::byteSize).sum());
        long at = 0;
        for (MemorySegment part : parts) {
            all.asSlice(at).copyFrom(part);
            at += part.byteSize();
        }
        return all;
    }

    private static MemorySegment part(MemorySegment all, long[] sizes, int index) {
        return all.asSlice(LongStream.of(sizes).limit(index).sum(), sizes[index]);
    }
}
