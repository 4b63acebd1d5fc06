package dev.gda.api;

import java.lang.foreign.MemorySegment;

/** Receives messages from {@link QueuePair#receive}. */
@FunctionalInterface
public interface MessageHandler {
    /** The payload is {@code bytes} bytes at {@code offset} in {@code buffer}, and is valid only during this call. */
    void onMessage(int immediate, MemorySegment buffer, long offset, int bytes);
}
