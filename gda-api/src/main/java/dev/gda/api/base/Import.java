package dev.gda.api.base;

import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A provider's side of a peer's region. Any thread may call it. */
@FunctionalInterface
public interface Import {
    /** Returns the rkey, in host order. */
    int key();

    /** Returns the peer's memory if this process has it mapped, or else null. */
    default @Nullable MemorySegment mapped() {
        return null;
    }

    /** If this throws because {@link #mapped} memory is in use, nothing has changed, and it is called again later. */
    default void release() {}
}
