package dev.gda.it.soak;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.zip.CRC32;

/**
 * A thread that does random operations on a slot of its own on every rank, and the same one at a time on a model. It
 * fences or completes only where the library's rules call for it, so that operations do overlap.
 */
abstract class Actor {
    /** Larger than the pieces in which providers and staging move data. */
    static final int SLOT_BYTES = 300 << 10;

    static final int LOCAL_BYTES = 2 * SLOT_BYTES;
    static final int LETTER_BYTES = 20_000;

    private static final MemorySegment NOISE = noise();

    /** Some bytes of this actor's slot on one rank. */
    record Range(int rank, int offset, int bytes) {
        boolean overlaps(Range other) {
            return rank == other.rank && offset < other.offset + other.bytes && other.offset < offset + bytes;
        }
    }

    final SplittableRandom random;
    final int ranks;

    private final byte[][] model;
    private final List<Range> unordered = new ArrayList<>();
    private final List<Range> written = new ArrayList<>();
    private final List<Range> read = new ArrayList<>();
    private final List<Runnable> checks = new ArrayList<>();
    private int localUsed;

    Actor(SplittableRandom random, int ranks) {
        this.random = random;
        this.ranks = ranks;
        this.model = new byte[ranks][SLOT_BYTES];
    }

    abstract void step();

    abstract void quiet();

    /** Orders earlier writes before later ones, and returns false if the library has no such call. */
    abstract boolean fence();

    /** Signals a letter to the next rank, and checks that of the rank before as soon as its signal is seen. */
    abstract void passLetter(int round);

    /** Returns this rank's copy of the slot of the like actor on {@code origin}. */
    abstract MemorySegment slotOf(int origin);

    final void act(int round, int steps) {
        for (int i = 0; i < steps; i++) {
            step();
        }
        passLetter(round);
        complete();
    }

    /** Returns what {@link #checksum} must give for this actor's slot on a rank. */
    final long expectedOn(int rank) {
        return checksum(MemorySegment.ofArray(model[rank]));
    }

    static long checksum(MemorySegment memory) {
        CRC32 sum = new CRC32();
        sum.update(memory.toArray(JAVA_BYTE));
        return sum.getValue();
    }

    static MemorySegment letter(int sender, int round) {
        return NOISE.asSlice((sender * 1009L + round * 31L) % SLOT_BYTES, LETTER_BYTES);
    }

    final Range anyRange() {
        return anyRange(Plan.anyMagnitude(random, SLOT_BYTES), 1);
    }

    /** Half of the ranges start near the front, so that they often meet. */
    final Range anyRange(int bytes, int alignment) {
        int room = SLOT_BYTES - bytes + 1;
        int offset = random.nextInt(random.nextBoolean() ? room : Math.min(room, 256));
        return new Range(random.nextInt(ranks), offset / alignment * alignment, bytes);
    }

    final MemorySegment anyBytes(int bytes) {
        return NOISE.asSlice(random.nextInt(SLOT_BYTES), bytes);
    }

    /** Returns the offset of local memory that stays unused by others until the next completion. Call it last. */
    final int reserve(int bytes) {
        int offset = localUsed + random.nextInt(Long.BYTES);
        localUsed = offset + bytes;
        return offset;
    }

    /** Makes it safe to write the range, and returns the model's copy for the caller to change. */
    final MemorySegment toWrite(Range range) {
        if (read.stream().anyMatch(range::overlaps) || isShortOfRoom(range)) {
            complete();
        } else if (unordered.stream().anyMatch(range::overlaps)) {
            if (!fence()) {
                complete();
            }
            unordered.clear();
        }
        unordered.add(range);
        written.add(range);
        return modelOf(range);
    }

    /** Makes it safe to read the range, and returns what it holds until the next completion. */
    final MemorySegment toRead(Range range) {
        if (written.stream().anyMatch(range::overlaps) || isShortOfRoom(range)) {
            complete();
        }
        read.add(range);
        return modelOf(range);
    }

    final void checkOnCompletion(Runnable check) {
        checks.add(check);
    }

    final void complete() {
        quiet();
        checks.forEach(Runnable::run);
        List.of(unordered, written, read, checks).forEach(List::clear);
        localUsed = 0;
    }

    private boolean isShortOfRoom(Range range) {
        return localUsed + Long.BYTES + range.bytes() > LOCAL_BYTES;
    }

    private MemorySegment modelOf(Range range) {
        return MemorySegment.ofArray(model[range.rank()]).asSlice(range.offset(), range.bytes());
    }

    private static MemorySegment noise() {
        byte[] noise = new byte[2 * SLOT_BYTES];
        new SplittableRandom(1).nextBytes(noise);
        return MemorySegment.ofArray(noise);
    }
}
