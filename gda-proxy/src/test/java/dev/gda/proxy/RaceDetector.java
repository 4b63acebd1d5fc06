package dev.gda.proxy;

import dev.gda.api.QueuePair;
import dev.gda.proxy.layout.RingLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Finds accesses to native memory that no release and acquire put in order, with vector clocks and the rules of C11,
 * which GPUs and AArch64 keep to. It reports a race even when this CPU happens to do the right thing.
 *
 * <p>{@link Traced} redirects calls to the public methods here, which take the receiver first. The first word of every
 * 128 bytes may be polled by a plain load, as a sequence word is. Locks and volatile fields order nothing here, since a
 * GPU has neither.
 */
public final class RaceDetector {
    /** A vector clock. */
    private static final class Clock extends HashMap<Thread, Long> {
        private static final long serialVersionUID = 1;

        Clock join(Clock other) {
            other.forEach((thread, time) -> merge(thread, time, Math::max));
            return this;
        }

        boolean follows(Clock other) {
            return other.entrySet().stream().allMatch(step -> step.getValue() <= getOrDefault(step.getKey(), 0L));
        }
    }

    private static final class Actor {
        final Thread thread = Thread.currentThread();
        final Clock now = new Clock();
        final Clock forNextAcquireFence = new Clock();
        Clock atLastReleaseFence = new Clock();

        Clock tick() {
            Clock step = new Clock();
            step.put(thread, now.merge(thread, 1L, Long::sum));
            return step;
        }
    }

    private static final class Word {
        Clock write = new Clock();
        Clock reads = new Clock();
        Clock released = new Clock();
    }

    private static final Map<Thread, Actor> ACTORS = new HashMap<>();
    private static final Map<Long, Word> WORDS = new HashMap<>();
    private static final Map<AtomicLong, Clock> ATOMICS = new IdentityHashMap<>();
    private static final Set<String> RACES = new TreeSet<>();

    private RaceDetector() {}

    /** Returns the races so far, and forgets everything. */
    static synchronized Set<String> drain() {
        Set<String> races = new TreeSet<>(RACES);
        ACTORS.clear();
        WORDS.clear();
        ATOMICS.clear();
        RACES.clear();
        return races;
    }

    public static synchronized long get(MemorySegment memory, ValueLayout.OfLong layout, long offset) {
        read(memory, offset, Long.BYTES);
        return memory.get(layout, offset);
    }

    public static synchronized int get(MemorySegment memory, ValueLayout.OfInt layout, long offset) {
        read(memory, offset, Integer.BYTES);
        return memory.get(layout, offset);
    }

    public static synchronized void set(MemorySegment memory, ValueLayout.OfLong layout, long offset, long value) {
        write(memory, offset, Long.BYTES);
        memory.set(layout, offset, value);
    }

    public static synchronized void copy(
            MemorySegment from, long fromOffset, MemorySegment to, long offset, long bytes) {
        write(to, offset, bytes);
        MemorySegment.copy(from, fromOffset, to, offset, bytes);
    }

    public static void putInline(
            QueuePair queuePair, MemorySegment source, long offset, long address, int key, int bytes, int options) {
        read(source, offset, bytes);
        queuePair.putInline(source, offset, address, key, bytes, options);
    }

    public static synchronized long getAcquire(VarHandle handle, MemorySegment memory, long offset) {
        actor().now.join(word(memory.address() + offset).released);
        return (long) handle.getAcquire(memory, offset);
    }

    public static synchronized void setRelease(VarHandle handle, MemorySegment memory, long offset, long value) {
        word(memory.address() + offset).released = new Clock().join(actor().now);
        handle.setRelease(memory, offset, value);
    }

    public static synchronized long getAcquire(AtomicLong atomic) {
        actor().now.join(ATOMICS.getOrDefault(atomic, new Clock()));
        return atomic.get();
    }

    public static synchronized void setRelease(AtomicLong atomic, long value) {
        ATOMICS.put(atomic, new Clock().join(actor().now));
        atomic.set(value);
    }

    public static synchronized void releaseFence() {
        actor().atLastReleaseFence = new Clock().join(actor().now);
    }

    public static synchronized void acquireFence() {
        actor().now.join(actor().forNextAcquireFence);
    }

    private static synchronized void read(MemorySegment memory, long offset, long bytes) {
        Actor actor = actor();
        for (long at = memory.address() + offset;
                memory.isNative() && at < memory.address() + offset + bytes;
                at += 8) {
            Word word = word(at);
            if (isPolled(at)) {
                actor.forNextAcquireFence.join(word.released);
            } else {
                require(actor.now.follows(word.write), "a read that may miss a write");
                word.reads.join(actor.tick());
            }
        }
    }

    private static void write(MemorySegment memory, long offset, long bytes) {
        Actor actor = actor();
        for (long at = memory.address() + offset;
                memory.isNative() && at < memory.address() + offset + bytes;
                at += 8) {
            Word word = word(at);
            if (isPolled(at)) {
                word.released = actor.atLastReleaseFence;
            } else {
                require(actor.now.follows(word.reads), "a write that may overtake a read");
                require(actor.now.follows(word.write), "a write that may overtake a write");
                word.write = actor.tick();
                word.reads = new Clock();
            }
        }
    }

    private static boolean isPolled(long address) {
        return address % RingLayout.COMMAND_BYTES == 0;
    }

    private static void require(boolean ordered, String race) {
        if (!ordered) {
            RACES.add(race);
        }
    }

    private static Actor actor() {
        return ACTORS.computeIfAbsent(Thread.currentThread(), _ -> new Actor());
    }

    private static Word word(long address) {
        return WORDS.computeIfAbsent(address / Long.BYTES, _ -> new Word());
    }
}
