package dev.gda.proxy.consumer;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.gda.api.Operation;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.Status;
import dev.gda.api.base.Pieces;
import dev.gda.proxy.CommandError;
import dev.gda.proxy.CommandFailedException;
import dev.gda.proxy.atomics.AtomicMessages;
import dev.gda.proxy.layout.RingLayout;
import dev.gda.proxy.posting.BatchedQueuePair;
import dev.gda.proxy.ring.RingBuffer;
import dev.gda.proxy.ring.SlotWords;
import org.jspecify.annotations.Nullable;

/**
 * Checks one ring's commands and posts them. It trusts nothing in a command, and reads each field once. Keys and ranges
 * are the provider's to check; no address in a command is ever used by this thread's CPU unchecked.
 */
final class CommandPoster {
    private static final int KNOWN_FLAGS = RingLayout.FETCH_REQUIRED | RingLayout.FENCE | RingLayout.REPORT;
    private static final long LONG_PUT =
            RingLayout.header(RingLayout.PUT_INLINE, 0, 0, RingLayout.NO_COUNTER) | RingLayout.inline(Long.BYTES);
    private static final long QUEUE_PAIR_BITS = RingLayout.header(0, 0, RingLayout.MAX_QUEUE_PAIRS, 0);

    private final RingBuffer ring;
    private final long[] values;
    private final long[] addresses;

    /** How much of the oldest command has been posted, if it takes several requests. */
    private long bytesPosted;

    CommandPoster(RingBuffer ring, int largestBatch) {
        this.ring = ring;
        this.values = new long[largestBatch];
        this.addresses = new long[largestBatch];
    }

    /**
     * Posts or rejects command {@code sequence}, and perhaps more of the {@code ready} ones. Returns how many, which is
     * 0 if the command must wait.
     */
    int post(CommandTracker tracker, long header, long sequence, int ready) {
        if (tracker.isFull() || tracker.refusal() != null) {
            return 0;
        }
        try {
            if ((header & ~QUEUE_PAIR_BITS) == LONG_PUT) {
                return postLongs(tracker, header, sequence, ready);
            }
            CommandError fault = faultIn(header, tracker);
            if (fault != null) {
                reject(tracker, sequence, header, fault);
            } else if (!tryPost(tracker, header, sequence)) {
                return 0;
            }
        } catch (RuntimeException e) {
            tracker.link.fail(e);
            tracker.drop(sequence);
        }
        bytesPosted = 0;
        return 1;
    }

    /** The commonest command, in runs with one key: comparing with one valid header checks all of it. */
    private int postLongs(CommandTracker tracker, long header, long first, int ready) {
        BatchedQueuePair link = tracker.link;
        int key = ring.memory.get(JAVA_INT, ring.slot(first) + RingLayout.REMOTE_KEY);
        int count = link.putLongs(values, addresses, key, readRun(header, key, first, Math.min(ready, link.room(1))));
        if (count > 0) {
            tracker.posted(first + count - 1, count, RingLayout.NO_COUNTER);
        }
        return count;
    }

    private int readRun(long header, int key, long first, int most) {
        for (int count = 0; count < most; count++) {
            long slot = SlotWords.of(ring.firstSlot, ring.slots, first + count);
            if (SlotWords.get(slot, RingLayout.HEADER) != header
                    || (int) SlotWords.get(slot, RingLayout.REMOTE_KEY) != key) {
                return count;
            }
            values[count] = SlotWords.get(slot, RingLayout.INLINE);
            addresses[count] = SlotWords.get(slot, RingLayout.REMOTE_ADDRESS);
        }
        return most;
    }

    private @Nullable CommandError faultIn(long header, CommandTracker tracker) {
        BatchedQueuePair link = tracker.link;
        int operation = RingLayout.operation(header);
        int flags = RingLayout.flags(header);
        boolean inline = operation == RingLayout.PUT_INLINE || operation == RingLayout.SEND;
        boolean atomic = operation == RingLayout.ADD || operation == RingLayout.COMPARE_SWAP;
        long longestInline = operation == RingLayout.SEND
                ? QueuePair.MESSAGE_LIMIT
                : inline ? Math.min(RingLayout.INLINE_BYTES, link.capabilities.largestMessage()) : 0;
        if (operation < RingLayout.NOP || operation > RingLayout.SEND) {
            return CommandError.OPERATION;
        } else if ((flags & ~KNOWN_FLAGS) != 0 || (!atomic && (flags & RingLayout.FETCH_REQUIRED) != 0)) {
            return CommandError.FLAGS;
        } else if (RingLayout.tag(header) != (inline ? RingLayout.INLINE_TAG : 0)) {
            return CommandError.TAG;
        } else if (RingLayout.inlineLength(header) > longestInline) {
            return CommandError.LENGTH;
        } else if (RingLayout.counter(header) > ring.counters) {
            return CommandError.COUNTER;
        } else if (atomic && tracker.emulation == null && !link.capabilities.nativeAtomics()) {
            return CommandError.NO_ATOMICS;
        }
        return null;
    }

    /** Returns false if the command must wait. */
    private boolean tryPost(CommandTracker tracker, long header, long sequence) {
        BatchedQueuePair link = tracker.link;
        long slot = ring.slot(sequence);
        int operation = RingLayout.operation(header);
        int flags = RingLayout.flags(header);
        boolean fenced = (flags & RingLayout.FENCE) != 0;
        int options = BatchedQueuePair.BATCHED
                | (fenced ? Post.FENCE : 0)
                | ((flags & RingLayout.REPORT) != 0 ? Post.COMPLETION : 0);
        long remote = ring.get(slot + RingLayout.REMOTE_ADDRESS);
        int key = ring.memory.get(JAVA_INT, slot + RingLayout.REMOTE_KEY);
        int inlineBytes = RingLayout.inlineLength(header);
        // The NIC cannot tell when an emulated atomic has been applied, so what must follow one is held back here.
        boolean behindAtomic = tracker.atomicsAnswered() < tracker.atomicsSent();
        switch (operation) {
            case RingLayout.PUT, RingLayout.GET -> {
                return !(behindAtomic && (fenced || operation == RingLayout.GET))
                        && tryTransfer(tracker, header, sequence, remote, key, options);
            }
            case RingLayout.ADD, RingLayout.COMPARE_SWAP -> {
                return tryAtomic(tracker, header, sequence, remote, key, options);
            }
            case RingLayout.PUT_INLINE -> {
                if ((behindAtomic && fenced) || !link.takeRoom(1)) {
                    return false;
                }
                if (inlineBytes == Long.BYTES) {
                    link.target.putLong(ring.get(slot + RingLayout.INLINE), remote, key, options);
                } else {
                    link.putInline(ring.memory, slot + RingLayout.INLINE, remote, key, inlineBytes, options);
                }
            }
            case RingLayout.SEND -> {
                if (!trySend(tracker, key, slot + RingLayout.INLINE, inlineBytes, options)) {
                    return false;
                }
            }
            default -> link.ringDoorbell();
        }
        tracker.posted(sequence, 1, RingLayout.counter(header));
        return true;
    }

    private boolean trySend(CommandTracker tracker, int immediate, long offset, int bytes, int options) {
        BatchedQueuePair link = tracker.link;
        if (tracker.emulation != null) {
            return tracker.emulation.trySend(immediate, ring.memory, offset, bytes, options);
        }
        if (!link.takeRoom(1)) {
            return false;
        }
        link.target.send(immediate, ring.memory, offset, bytes, options);
        return true;
    }

    private boolean tryTransfer(CommandTracker tracker, long header, long sequence, long remote, int key, int options) {
        BatchedQueuePair link = tracker.link;
        long slot = ring.slot(sequence);
        long local = ring.get(slot + RingLayout.LOCAL_ADDRESS);
        int localKey = ring.memory.get(JAVA_INT, slot + RingLayout.LOCAL_KEY);
        long bytes = ring.get(slot + RingLayout.LENGTH);
        Status fault = bytes < bytesPosted ? Status.LOCAL_LENGTH : link.overrun(local, localKey, remote, key, bytes);
        if (fault != null) {
            reject(tracker, sequence, header, CommandFailure.errorOf(fault));
            return true;
        }
        boolean put = RingLayout.operation(header) == RingLayout.PUT;
        while (!tracker.isFull() && link.takeRoom(1)) {
            if (bytes > link.capabilities.largestMessage()) {
                // With COMPLETION a piece would queue a tag that nobody polls.
                long done = Pieces.tryNext(
                        link.target,
                        put ? Operation.PUT : Operation.GET,
                        local,
                        localKey,
                        remote,
                        key,
                        bytes,
                        bytesPosted,
                        options & ~Post.COMPLETION,
                        0);
                if (done == Pieces.NO_ROOM) {
                    return false;
                }
                bytesPosted = done;
            } else {
                if (put) {
                    link.target.put(local, localKey, remote, key, bytes, options);
                } else {
                    link.target.get(local, localKey, remote, key, bytes, options);
                }
                bytesPosted = bytes;
            }
            if (bytesPosted == bytes) {
                tracker.posted(sequence, 1, RingLayout.counter(header));
                return true;
            }
            tracker.posted(sequence, 0, RingLayout.NO_COUNTER);
        }
        return false;
    }

    private boolean tryAtomic(CommandTracker tracker, long header, long sequence, long remote, int key, int options) {
        BatchedQueuePair link = tracker.link;
        long slot = ring.slot(sequence);
        boolean add = RingLayout.operation(header) == RingLayout.ADD;
        boolean fetch = (RingLayout.flags(header) & RingLayout.FETCH_REQUIRED) != 0;
        long local = fetch ? ring.get(slot + RingLayout.LOCAL_ADDRESS) : 0;
        int localKey = ring.memory.get(JAVA_INT, slot + RingLayout.LOCAL_KEY);
        long operand = ring.get(slot + RingLayout.OPERAND);
        long compare = add ? 0 : ring.get(slot + RingLayout.COMPARE);
        if (((local | remote) & (Long.BYTES - 1)) != 0) {
            reject(tracker, sequence, header, CommandError.ALIGNMENT);
            return true;
        }
        if (tracker.emulation != null) {
            int kind = add
                    ? (fetch ? AtomicMessages.FETCH_ADD : AtomicMessages.ADD)
                    : (fetch ? AtomicMessages.FETCH_COMPARE_SWAP : AtomicMessages.COMPARE_SWAP);
            PostFailedException fault = tracker.emulation.faultIn(kind, local, localKey, remote, key);
            if (fault != null) {
                tracker.reject(sequence, CommandFailure.errorOf(fault), fault);
                return true;
            }
            if (!tracker.emulation.tryAtomic(kind, local, localKey, remote, compare, operand, options)) {
                return false;
            }
        } else if (!link.takeRoom(1)) {
            return false;
        } else if (!fetch && add) {
            link.target.atomicAdd(remote, key, operand, options);
        } else if (!fetch) {
            link.target.atomicCompareSet(remote, key, compare, operand, options);
        } else {
            // With COMPLETION these forms would queue a tag that nobody polls.
            int untagged = options & ~Post.COMPLETION;
            boolean _ = add
                    ? link.target.tryAtomicFetchAdd(local, localKey, remote, key, operand, untagged, 0)
                    : link.target.tryAtomicCompareSwap(local, localKey, remote, key, compare, operand, untagged, 0);
            if (untagged != options) {
                link.ringDoorbell();
            }
        }
        tracker.posted(sequence, 1, RingLayout.counter(header));
        return true;
    }

    private static void reject(CommandTracker tracker, long sequence, long header, CommandError error) {
        tracker.reject(sequence, error, malformed(sequence, header, error));
    }

    static CommandFailedException malformed(long sequence, long header, CommandError error) {
        return new CommandFailedException(
                sequence,
                error,
                "It had operation %d, flags 0x%x, queue pair %d, tag 0x%x, inline length %d and counter %d."
                                .formatted(
                                        RingLayout.operation(header),
                                        RingLayout.flags(header),
                                        RingLayout.queuePair(header),
                                        RingLayout.tag(header),
                                        RingLayout.inlineLength(header),
                                        RingLayout.counter(header))
                        + " Check its producer against the ring's layout in docs/proxy.md.",
                null);
    }

    /** Forgets a transfer that was dropped part of the way through. */
    void abandon() {
        bytesPosted = 0;
    }
}
