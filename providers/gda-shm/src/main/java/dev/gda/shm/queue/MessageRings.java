package dev.gda.shm.queue;

import static dev.gda.shm.control.QueuePairLayout.MESSAGE_BYTES;
import static dev.gda.shm.control.QueuePairLayout.MESSAGE_IMMEDIATE;
import static dev.gda.shm.control.QueuePairLayout.MESSAGE_LENGTH;
import static dev.gda.shm.control.QueuePairLayout.MESSAGE_PAYLOAD;
import static dev.gda.shm.control.QueuePairLayout.MESSAGE_REQUEST;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.MessageHandler;
import dev.gda.api.QueuePair;
import dev.gda.shm.control.QueuePairLayout;
import dev.gda.shm.control.SharedWords;
import java.lang.foreign.MemorySegment;

/**
 * The two message rings of a connection, each in its sender's slot. A ring holds the receiver's depth plus the sender's,
 * so a send always finds room. The sender is held back by completions instead: a message beyond the receiver's depth
 * does not complete until earlier ones have been received.
 */
final class MessageRings {
    static final long NONE_HELD = Long.MAX_VALUE;

    private final MemorySegment own;
    private final MemorySegment peer;
    private final int outgoingSlots;
    private final int incomingSlots;
    private final int peerReceiveDepth;

    // The sending thread's.
    private long written;

    /** How many messages the peer is known to have had room for, in all. */
    private long credits;

    MessageRings(MemorySegment own, Depths ownDepths, MemorySegment peer, Depths peerDepths) {
        this.own = own;
        this.peer = peer;
        this.outgoingSlots = ownDepths.send() + peerDepths.receive();
        this.incomingSlots = peerDepths.send() + ownDepths.receive();
        this.peerReceiveDepth = peerDepths.receive();
        this.credits = peerReceiveDepth;
    }

    /** Writes a message that the peer cannot see yet, and returns the count to {@link #publish}. */
    long write(long request, int immediate, MemorySegment payload, long offset, int bytes) {
        long slot = slot(written, outgoingSlots);
        MemorySegment.copy(payload, offset, own, slot + MESSAGE_PAYLOAD, bytes);
        own.set(JAVA_LONG, slot + MESSAGE_REQUEST, request);
        own.set(JAVA_INT, slot + MESSAGE_IMMEDIATE, immediate);
        own.set(JAVA_INT, slot + MESSAGE_LENGTH, bytes);
        return ++written;
    }

    void publish(long count) {
        // Pairs with the acquire in deliver: the message, and the data of all puts before it, are visible first.
        SharedWords.release(own, QueuePairLayout.SENT, count);
    }

    /** Returns the first request that must not complete yet, or {@link #NONE_HELD}. */
    long firstHeld() {
        if (written > credits) {
            // Pairs with the release in deliver: the peer has finished reading the slots that this frees.
            credits = Math.max(credits, SharedWords.acquire(peer, QueuePairLayout.RECEIVED) + peerReceiveDepth);
        }
        return written <= credits ? NONE_HELD : own.get(JAVA_LONG, slot(credits, outgoingSlots) + MESSAGE_REQUEST);
    }

    int deliver(int limit, MessageHandler handler) {
        int delivered = 0;
        while (delivered < limit) {
            long received = own.get(JAVA_LONG, QueuePairLayout.RECEIVED);
            if (received >= SharedWords.acquire(peer, QueuePairLayout.SENT)) {
                break;
            }
            long slot = slot(received, incomingSlots);
            int bytes = Math.clamp(peer.get(JAVA_INT, slot + MESSAGE_LENGTH), 0, QueuePair.MESSAGE_LIMIT);
            delivered++;
            try {
                handler.onMessage(peer.get(JAVA_INT, slot + MESSAGE_IMMEDIATE), peer, slot + MESSAGE_PAYLOAD, bytes);
            } finally {
                SharedWords.release(own, QueuePairLayout.RECEIVED, received + 1);
            }
        }
        return delivered;
    }

    private static long slot(long message, int slots) {
        return QueuePairLayout.RING + message % slots * MESSAGE_BYTES;
    }

    record Depths(int send, int receive) {}
}
