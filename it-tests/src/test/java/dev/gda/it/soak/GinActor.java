package dev.gda.it.soak;

import static dev.gda.gin.GinContext.DEFAULT;
import static dev.gda.gin.GinContext.DEFER_DOORBELL;
import static dev.gda.gin.GinContext.NONE;
import static dev.gda.it.soak.Checks.same;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;

/** An actor on a GIN context, which others may share. Its number is that of its signal and its counter. */
final class GinActor extends Actor {
    private final GinContext context;
    private final int number;
    private final int me;
    private final Window slots;
    private final Window local;
    private final Window letters;
    private long counted;

    /** Collective. With {@code registered}, the slots are the program's own memory, which neighbours cannot map. */
    GinActor(Gin gin, GinContext context, int number, boolean registered, SplittableRandom random) {
        super(random, gin.size());
        this.context = context;
        this.number = number;
        this.me = gin.rank();
        long bytes = (long) ranks * SLOT_BYTES;
        slots = registered ? gin.register(Arena.ofAuto().allocate(bytes, Long.BYTES)) : gin.allocate(bytes);
        local = gin.allocate(LOCAL_BYTES);
        letters = gin.allocate(2 * LETTER_BYTES);
    }

    @Override
    void step() {
        int options = random.nextInt(3) == 0 ? DEFER_DOORBELL : DEFAULT;
        switch (random.nextInt(8)) {
            case 0, 1, 2 -> put(anyRange(), options);
            case 3, 4 -> get(anyRange(), options);
            default -> putValue(anyRange(random.nextInt(1, Long.BYTES + 1), 1), options);
        }
    }

    @Override
    void quiet() {
        context.quiet();
    }

    @Override
    boolean fence() {
        return false;
    }

    /** A strong signal vouches for the put before it, which carries the first half. */
    @Override
    void passLetter(int round) {
        int next = (me + 1) % ranks;
        int half = LETTER_BYTES / 2;
        letters.segment().asSlice(LETTER_BYTES).copyFrom(letter(me, round));
        context.put(next, letters, 0, letters, LETTER_BYTES, half);
        context.put(next, letters, half, letters, LETTER_BYTES + half, half, number);
        same(context.waitSignal(number, round), round, "a GIN signal");
        same(letters.segment().asSlice(0, LETTER_BYTES), letter((me + ranks - 1) % ranks, round), "a GIN letter");
    }

    @Override
    MemorySegment slotOf(int origin) {
        return slots.segment().asSlice((long) origin * SLOT_BYTES, SLOT_BYTES);
    }

    private void put(Range range, int options) {
        MemorySegment data = toWrite(range).copyFrom(anyBytes(range.bytes()));
        int from = reserve(range.bytes());
        MemorySegment source = local.segment().asSlice(from, range.bytes()).copyFrom(data);
        int counter = random.nextInt(4) == 0 ? number : NONE;
        context.put(range.rank(), slots, offsetOf(range), local, from, range.bytes(), NONE, 0, counter, options);
        if (counter != NONE) {
            same(context.waitCounter(counter, ++counted), counted, "a counter");
            source.fill((byte) 0);
        } else if (random.nextInt(4) == 0) {
            context.flush();
            source.fill((byte) 0);
        }
    }

    private void get(Range range, int options) {
        MemorySegment expected = toRead(range);
        int to = reserve(range.bytes());
        context.get(range.rank(), local, to, slots, offsetOf(range), range.bytes(), options);
        checkOnCompletion(() -> same(local.segment().asSlice(to, range.bytes()), expected, "a GIN get of " + range));
    }

    private void putValue(Range range, int options) {
        long value = random.nextLong();
        MemorySegment bytes = toWrite(range);
        for (int i = 0; i < range.bytes(); i++) {
            bytes.set(JAVA_BYTE, i, (byte) (value >> (Byte.SIZE * i)));
        }
        context.putValue(range.rank(), slots, offsetOf(range), value, range.bytes(), NONE, 0, options);
    }

    private long offsetOf(Range range) {
        return (long) me * SLOT_BYTES + range.offset();
    }
}
