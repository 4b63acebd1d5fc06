package dev.gda.api.base;

import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A provider's side of a peer's region. */
@FunctionalInterface
public interface Import {
    /** Returns the rkey, in host order. */
    int key();

    default @Nullable MemorySegment mapped() {
        return null;
    }

    /** If this throws because {@link #mapped} memory is in use, nothing has changed, and it is called again later. */
    default void release() {}
}
