package dev.gda.proxy;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.proxy.layout.RingLayout;
import org.jspecify.annotations.Nullable;

/**
 * Checks one ring's commands and posts them. It trusts nothing in a command, and reads each field once. Keys and ranges
 * are the provider's to check; no address in a command is ever used by this thread's CPU unchecked.
 */
final class Poster {
    private static final int KNOWN_FLAGS = RingLayout.FETCH_REQUIRED | RingLayout.FENCE | RingLayout.REPORT;
    private static final long LONG_PUT =
            RingLayout.header(RingLayout.PUT_INLINE, 0, 0, RingLayout.NO_COUNTER) | RingLayout.inline(Long.BYTES);
    private static final long QUEUE_PAIR_BITS = RingLayout.header(0, 0, RingLayout.MAX_QUEUE_PAIRS, 0);

    private final Ring ring;
    private final long[] values;
    private final long[] addresses;

    /** How much of the oldest command has been posted, if it takes several requests. */
    private long bytesPosted;

    Poster(Ring ring, int largestBatch) {
        this.ring = ring;
        this.values = new long[largestBatch];
        this.addresses = new long[largestBatch];
    }

    /**
     * Posts or rejects command {@code sequence}, and perhaps more of the {@code ready} ones. Returns how many, which is
     * 0 if the command must wait.
     */
    int post(Lane lane, long header, long sequence, int ready) {
        if (lane.isFull() || lane.link.refusal() != null) {
            return 0;
        }
        try {
            if ((header & ~QUEUE_PAIR_BITS) == LONG_PUT) {
                return postLongs(lane, header, sequence, ready);
            }
            CommandError fault = faultIn(header, lane.link);
            if (fault != null) {
                reject(lane, sequence, header, fault);
            } else if (!tryPost(lane, header, sequence)) {
                return 0;
            }
        } catch (RuntimeException e) {
            lane.link.fail(e);
            lane.drop(sequence);
        }
        bytesPosted = 0;
        return 1;
    }

    /** The commonest command, in runs with one key: comparing with one valid header checks all of it. */
    private int postLongs(Lane lane, long header, long first, int ready) {
        Link link = lane.link;
        int key = ring.memory.get(JAVA_INT, ring.slot(first) + RingLayout.REMOTE_KEY);
        int count = link.putLongs(values, addresses, key, readRun(header, key, first, Math.min(ready, link.room(1))));
        if (count > 0) {
            lane.posted(first + count - 1, count, RingLayout.NO_COUNTER);
        }
        return count;
    }

    private int readRun(long header, int key, long first, int most) {
        for (int count = 0; count < most; count++) {
            long slot = Slots.of(ring.firstSlot, ring.slots, first + count);
            if (Slots.get(slot, RingLayout.HEADER) != header || (int) Slots.get(slot, RingLayout.REMOTE_KEY) != key) {
                return count;
            }
            values[count] = Slots.get(slot, RingLayout.INLINE);
            addresses[count] = Slots.get(slot, RingLayout.REMOTE_ADDRESS);
        }
        return most;
    }

    private @Nullable CommandError faultIn(long header, Link link) {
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
        } else if (atomic && link.emulation == null && !link.capabilities.nativeAtomics()) {
            return CommandError.NO_ATOMICS;
        }
        return null;
    }

    /** Returns false if the command must wait. */
    private boolean tryPost(Lane lane, long header, long sequence) {
        Link link = lane.link;
        long slot = ring.slot(sequence);
        int operation = RingLayout.operation(header);
        int flags = RingLayout.flags(header);
        boolean fenced = (flags & RingLayout.FENCE) != 0;
        int options =
                Link.BATCHED | (fenced ? Post.FENCE : 0) | ((flags & RingLayout.REPORT) != 0 ? Post.COMPLETION : 0);
        long remote = ring.get(slot + RingLayout.REMOTE_ADDRESS);
        int key = ring.memory.get(JAVA_INT, slot + RingLayout.REMOTE_KEY);
        int inlineBytes = RingLayout.inlineLength(header);
        // The NIC cannot tell when an emulated atomic has been applied, so what must follow one is held back here.
        boolean behindAtomic = link.atomicsAnswered() < link.atomicsSent();
        switch (operation) {
            case RingLayout.PUT, RingLayout.GET -> {
                return !(behindAtomic && (fenced || operation == RingLayout.GET))
                        && tryTransfer(lane, header, sequence, remote, key, options);
            }
            case RingLayout.ADD, RingLayout.COMPARE_SWAP -> {
                return tryAtomic(lane, header, sequence, remote, key, options);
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
                if (!trySend(link, key, slot + RingLayout.INLINE, inlineBytes, options)) {
                    return false;
                }
            }
            default -> link.ringDoorbell();
        }
        lane.posted(sequence, 1, RingLayout.counter(header));
        return true;
    }

    private boolean trySend(Link link, int immediate, long offset, int bytes, int options) {
        if (link.emulation != null) {
            return link.emulation.trySend(immediate, ring.memory, offset, bytes, options);
        }
        if (!link.takeRoom(1)) {
            return false;
        }
        link.target.send(immediate, ring.memory, offset, bytes, options);
        return true;
    }

    private boolean tryTransfer(Lane lane, long header, long sequence, long remote, int key, int options) {
        Link link = lane.link;
        long slot = ring.slot(sequence);
        long local = ring.get(slot + RingLayout.LOCAL_ADDRESS);
        int localKey = ring.memory.get(JAVA_INT, slot + RingLayout.LOCAL_KEY);
        long bytes = ring.get(slot + RingLayout.LENGTH);
        CommandError fault =
                bytes < bytesPosted ? CommandError.LENGTH : link.overrun(local, localKey, remote, key, bytes);
        if (fault != null) {
            reject(lane, sequence, header, fault);
            return true;
        }
        while (!lane.isFull() && link.takeRoom(1)) {
            long piece = Math.min(bytes - bytesPosted, link.capabilities.largestMessage());
            if (RingLayout.operation(header) == RingLayout.PUT) {
                link.target.put(local + bytesPosted, localKey, remote + bytesPosted, key, piece, options);
            } else {
                link.target.get(local + bytesPosted, localKey, remote + bytesPosted, key, piece, options);
            }
            bytesPosted += piece;
            if (bytesPosted == bytes) {
                lane.posted(sequence, 1, RingLayout.counter(header));
                return true;
            }
            lane.posted(sequence, 0, RingLayout.NO_COUNTER);
        }
        return false;
    }

    private boolean tryAtomic(Lane lane, long header, long sequence, long remote, int key, int options) {
        Link link = lane.link;
        long slot = ring.slot(sequence);
        boolean add = RingLayout.operation(header) == RingLayout.ADD;
        boolean fetch = (RingLayout.flags(header) & RingLayout.FETCH_REQUIRED) != 0;
        long local = fetch ? ring.get(slot + RingLayout.LOCAL_ADDRESS) : 0;
        int localKey = ring.memory.get(JAVA_INT, slot + RingLayout.LOCAL_KEY);
        long operand = ring.get(slot + RingLayout.OPERAND);
        long compare = add ? 0 : ring.get(slot + RingLayout.COMPARE);
        if (((local | remote) & (Long.BYTES - 1)) != 0) {
            reject(lane, sequence, header, CommandError.ALIGNMENT);
            return true;
        }
        if (link.emulation != null) {
            int kind = add
                    ? (fetch ? Messages.FETCH_ADD : Messages.ADD)
                    : (fetch ? Messages.FETCH_COMPARE_SWAP : Messages.COMPARE_SWAP);
            PostFailedException fault = link.emulation.faultIn(kind, local, localKey, remote, key);
            if (fault != null) {
                lane.reject(sequence, CommandError.of(fault), fault);
                return true;
            }
            if (!link.emulation.tryAtomic(kind, local, localKey, remote, compare, operand, options)) {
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
        lane.posted(sequence, 1, RingLayout.counter(header));
        return true;
    }

    private static void reject(Lane lane, long sequence, long header, CommandError error) {
        lane.reject(sequence, error, malformed(sequence, header, error));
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
