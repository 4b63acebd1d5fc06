package dev.gda.it.soak;

import static dev.gda.it.shmem.AtomicModel.apply;
import static dev.gda.it.soak.Checks.same;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Context;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SignalOp;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.SplittableRandom;

/** An actor on the default context, which it shares, or on one of its own. */
final class ShmemActor extends Actor {
    private static final List<AtomicOp> OPS = List.of(AtomicOp.values());

    private final Shmem shmem;
    private final Context context;
    private final SharedCounters counters;
    private final MemorySegment slots;
    private final MemorySegment slot;
    private final MemorySegment inbox;
    private final MemorySegment signal;
    private final List<MemorySegment> locals;

    /** Collective. */
    ShmemActor(Shmem shmem, SharedCounters counters, SplittableRandom random) {
        super(random, shmem.nPes());
        this.shmem = shmem;
        this.counters = counters;
        context = random.nextBoolean() ? shmem : shmem.createContext();
        slots = shmem.malloc((long) ranks * SLOT_BYTES);
        slot = slotOf(shmem.myPe());
        inbox = shmem.malloc(LETTER_BYTES);
        signal = shmem.malloc(Long.BYTES);
        MemorySegment registered = Arena.ofAuto().allocate(LOCAL_BYTES);
        shmem.register(registered);
        locals = List.of(
                shmem.malloc(LOCAL_BYTES),
                registered,
                Arena.ofAuto().allocate(LOCAL_BYTES),
                MemorySegment.ofArray(new byte[LOCAL_BYTES]));
    }

    @Override
    void step() {
        switch (random.nextInt(16)) {
            case 0, 1, 2, 3 -> put(anyRange());
            case 4, 5, 6 -> get(anyRange());
            case 7 -> putWord(anyRange(Long.BYTES, 1));
            case 8 -> getWord(anyRange(Long.BYTES, 1));
            case 9, 10 -> updateLong(anyRange(Long.BYTES, Long.BYTES));
            case 11 -> updateInt(anyRange(Integer.BYTES, Integer.BYTES));
            case 12 -> fillQueue();
            default -> counters.touch(context, random);
        }
    }

    @Override
    void quiet() {
        context.quiet();
    }

    @Override
    boolean fence() {
        context.fence();
        return true;
    }

    @Override
    void passLetter(int round) {
        int me = shmem.myPe();
        boolean add = round % 2 == 0;
        context.putSignal(
                inbox, letter(me, round), signal, add ? 1 : round, add ? SignalOp.ADD : SignalOp.SET, (me + 1) % ranks);
        same(shmem.waitUntilSignal(signal, 0, Compare.GE, round), round, "a signal");
        same(inbox, letter((me + ranks - 1) % ranks, round), "a signalled put");
    }

    @Override
    MemorySegment slotOf(int origin) {
        return slots.asSlice((long) origin * SLOT_BYTES, SLOT_BYTES);
    }

    private void put(Range range) {
        MemorySegment data = toWrite(range).copyFrom(anyBytes(range.bytes()));
        MemorySegment source = anyLocal(range.bytes()).copyFrom(data);
        if (random.nextBoolean()) {
            context.putNbi(slot, range.offset(), source, 0, range.bytes(), range.rank());
        } else {
            context.put(slot, range.offset(), source, 0, range.bytes(), range.rank());
            source.fill((byte) 0);
        }
    }

    private void get(Range range) {
        MemorySegment expected = toRead(range);
        MemorySegment dest = anyLocal(range.bytes());
        if (random.nextBoolean()) {
            context.getNbi(dest, 0, slot, range.offset(), range.bytes(), range.rank());
            checkOnCompletion(() -> same(dest, expected, "getNbi of " + range));
        } else {
            context.get(dest, 0, slot, range.offset(), range.bytes(), range.rank());
            same(dest, expected, "get of " + range);
        }
    }

    private void putWord(Range range) {
        long value = random.nextLong();
        toWrite(range).set(JAVA_LONG_UNALIGNED, 0, value);
        context.putLong(slot, range.offset(), value, range.rank());
    }

    private void getWord(Range range) {
        long expected = toRead(range).get(JAVA_LONG_UNALIGNED, 0);
        same(context.getLong(slot, range.offset(), range.rank()), expected, "getLong of " + range);
    }

    /** Now and then more small puts in a row than a queue holds. */
    private void fillQueue() {
        Range range = anyRange(Long.BYTES * Plan.anyMagnitude(random, 600), 1);
        MemorySegment data = toWrite(range).copyFrom(anyBytes(range.bytes()));
        for (int at = 0; at < range.bytes(); at += Long.BYTES) {
            context.putLong(slot, range.offset() + at, data.get(JAVA_LONG_UNALIGNED, at), range.rank());
        }
    }

    private void updateLong(Range range) {
        MemorySegment word = toWrite(range);
        long old = word.get(JAVA_LONG_UNALIGNED, 0);
        long value = random.nextLong();
        AtomicOp op = anyOp();
        word.set(JAVA_LONG_UNALIGNED, 0, apply(op, old, value));
        int at = range.offset();
        String what = op + " of " + range;
        switch (random.nextInt(4)) {
            case 0 -> context.atomicUpdateLong(slot, at, op, value, range.rank());
            case 1 -> same(context.atomicFetchUpdateLong(slot, at, op, value, range.rank()), old, what);
            case 2 -> {
                MemorySegment result = anyLocal(Long.BYTES);
                context.atomicFetchUpdateLongNbi(result, 0, slot, at, op, value, range.rank());
                checkOnCompletion(() -> same(result.get(JAVA_LONG_UNALIGNED, 0), old, "a later " + what));
            }
            default ->
                same(context.atomicCompareSwapLong(slot, at, old, apply(op, old, value), range.rank()), old, what);
        }
    }

    private void updateInt(Range range) {
        MemorySegment word = toWrite(range);
        // Over a network this swaps the whole 64-bit word, which a put to the other half must not race with.
        toRead(new Range(range.rank(), range.offset() ^ Integer.BYTES, Integer.BYTES));
        int old = word.get(JAVA_INT_UNALIGNED, 0);
        int value = random.nextInt();
        AtomicOp op = anyOp();
        word.set(JAVA_INT_UNALIGNED, 0, (int) apply(op, old, value));
        same(context.atomicFetchUpdateInt(slot, range.offset(), op, value, range.rank()), old, op + " of " + range);
    }

    private MemorySegment anyLocal(int bytes) {
        return locals.get(random.nextInt(locals.size())).asSlice(reserve(bytes), bytes);
    }

    private AtomicOp anyOp() {
        return random.nextBoolean() ? AtomicOp.ADD : OPS.get(random.nextInt(OPS.size()));
    }
}
