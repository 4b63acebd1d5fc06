package dev.gda.api;

import java.lang.foreign.MemorySegment;

/** Receives messages on the thread in {@link QueuePair#receive}. The sender's earlier puts are visible by then. */
@FunctionalInterface
public interface MessageHandler {
    /** The payload is {@code bytes} bytes at {@code offset} in {@code buffer}, and is valid only during this call. */
    void onMessage(int immediate, MemorySegment buffer, long offset, int bytes);
}
