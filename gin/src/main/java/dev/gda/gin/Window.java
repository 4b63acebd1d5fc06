package dev.gda.gin;

import dev.gda.gin.internal.CheckedWindows;
import dev.gda.gin.internal.GinEngine;
import dev.gda.gin.internal.WindowMemory;
import dev.gda.job.fabric.RegionSet;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Memory that all ranks have registered together, each its own piece. Operations name a place by window and byte
 * offset. It lives until it or its {@link Gin} is closed. Thread-safe.
 */
public final class Window implements AutoCloseable {
    final WindowMemory memory;
    final RegionSet regionSet;
    private final GinEngine engine;

    private final @Nullable CheckedWindows check;

    Window(GinEngine engine, WindowMemory memory, @Nullable CheckedWindows check) {
        this.engine = engine;
        this.check = check;
        this.memory = engine.adopt(memory);
        this.regionSet = memory.regions;
        if (check != null) {
            check.add(memory, memory.toString());
        }
    }

    /** Returns the length of this rank's piece. */
    public long size() {
        return memory.size;
    }

    /** Returns the length of a peer's piece. */
    public long size(int peer) {
        return memory.piece(engine.fabric, peer).size();
    }

    /**
     * Returns this rank's piece.
     *
     * @throws IllegalStateException if it is GPU memory
     */
    public MemorySegment segment() {
        return memory.segment();
    }

    /**
     * Returns a peer's piece for plain loads and stores, or null if it is not mapped here. Stores to it count as puts on
     * the storing thread's contexts: a later signal or barrier vouches for them.
     */
    public @Nullable MemorySegment mapped(int peer) {
        return memory.piece(engine.fabric, peer).mapped();
    }

    /**
     * Completes the operations of all contexts, releases the window, and frees its memory if it came from {@code
     * Gin.allocate}. Collective. If it throws, nothing has changed, and it can be repeated.
     */
    @Override
    public void close() {
        if (check == null) {
            engine.close(memory);
        } else {
            check.close(memory, () -> engine.close(memory));
        }
    }

    @Override
    public String toString() {
        return memory.toString();
    }

    /** Collective. */
    void leaveUnchecked() {
        if (check != null) {
            check.exempt(memory);
        }
    }

    void free() {
        if (check != null) {
            check.remove(memory);
        }
        memory.free();
    }
}
