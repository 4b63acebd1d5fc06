package dev.gda.proxy.consumer;

import dev.gda.proxy.atomics.AtomicEmulator;
import dev.gda.proxy.posting.BatchedQueuePair;
import org.jspecify.annotations.Nullable;

/** What a queue-pair number in a command stands for. {@code emulator} is null unless atomics travel as messages. */
public record Destination(BatchedQueuePair link, @Nullable AtomicEmulator emulator) {}
