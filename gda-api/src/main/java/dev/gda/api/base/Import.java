package dev.gda.api.base;

import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A provider's side of a peer's region. */
@FunctionalInterface
public interface Import {
    /** Returns the remote key, in host order. */
    int key();

    default @Nullable MemorySegment mapped() {
        return null;
    }

    /** Called once. */
    default void release() {}
}
