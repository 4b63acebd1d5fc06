package dev.gda.gpu.layout;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SequenceLayout;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;

/** A struct, an array or an integer in a kernel's layout: a view of memory, whose parts are reached by name. */
public final class CValue {
    private static final VarHandle WORD = JAVA_LONG.varHandle();

    private final MemoryLayout layout;
    private final MemorySegment memory;

    CValue(MemoryLayout layout, MemorySegment memory) {
        this.layout = layout;
        this.memory = memory.asSlice(0, layout.byteSize());
    }

    CValue(MemoryLayout layout) {
        this(layout, MemorySegment.ofArray(new long[Math.toIntExact(Math.ceilDiv(layout.byteSize(), Long.BYTES))]));
    }

    public CValue field(String name) {
        MemoryLayout.PathElement field = MemoryLayout.PathElement.groupElement(name);
        return new CValue(layout.select(field), memory.asSlice(layout.byteOffset(field)));
    }

    public CValue element(long index) {
        MemoryLayout element = ((SequenceLayout) layout).elementLayout();
        return new CValue(element, memory.asSlice(index * element.byteSize()));
    }

    /** Sets a field, and returns this struct. */
    public CValue set(String name, long value) {
        field(name).set(value);
        return this;
    }

    public CValue set(String name, boolean value) {
        return set(name, value ? 1 : 0);
    }

    public CValue set(String name, CValue value) {
        field(name).memory.copyFrom(value.memory);
        return this;
    }

    /** Sets this integer to as many low bits as it has. */
    public void set(long value) {
        switch (layout) {
            case ValueLayout.OfShort type -> memory.set(type, 0, (short) value);
            case ValueLayout.OfInt type -> memory.set(type, 0, (int) value);
            default -> memory.set((ValueLayout.OfLong) layout, 0, value);
        }
    }

    /** Reads this 64-bit word with acquire, so that what a kernel wrote before its release store is visible. */
    public long get() {
        return (long) WORD.getAcquire(memory, 0L);
    }

    /** Replaces this 64-bit word atomically, and returns what it held. */
    public long swap(long value) {
        return (long) WORD.getAndSet(memory, 0L, value);
    }

    /** Replaces this 64-bit word atomically, if it holds {@code expected}. */
    public void compareAndSet(long expected, long value) {
        WORD.compareAndSet(memory, 0L, expected, value);
    }

    public MemorySegment memory() {
        return memory;
    }

    /** Returns a copy, as a kernel argument gives it. */
    public long[] words() {
        return memory.toArray(JAVA_LONG);
    }
}
