package dev.gda.proxy.staging;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.concurrent.MessageQueue;
import dev.gda.proxy.posting.BatchedQueuePair;
import java.lang.foreign.MemorySegment;
import org.slf4j.LoggerFactory;

/** The target's half of a staged connection: carries out the peer's orders as they come, and reports. Staging thread only. */
final class OrderResponder {
    final MessageQueue inbox;

    private final BatchedQueuePair link;
    private final StagedRegions regions;
    private final Stage stage;
    private final MemorySegment reply = MemorySegment.ofArray(new long[Orders.BYTES / Long.BYTES]);
    private long done;
    private long consumed;
    private int refusal = Orders.NOT_REFUSED;
    private boolean owesReply;

    OrderResponder(BatchedQueuePair link, StagedRegions regions, Stage stage, int receiveDepth) {
        this.link = link;
        this.regions = regions;
        this.stage = stage;
        this.inbox = new MessageQueue(receiveDepth);
    }

    /** The peer sends one only when there is room. */
    void onUsersMessage(int immediate, MemorySegment payload, long offset, int bytes) {
        if (refusal == Orders.NOT_REFUSED) {
            if (!inbox.offer(immediate, payload, offset, bytes)) {
                throw new GdaException(link.peer + " sent a message for which there was no room");
            }
            done++;
            owesReply = true;
        }
    }

    /** After a refusal, nothing more takes effect. */
    void onOrder(int kind, int place, MemorySegment order) {
        if (refusal == Orders.NOT_REFUSED) {
            refusal = carryOut(kind, Stage.incoming(place), order);
            done += refusal == Orders.NOT_REFUSED ? 1 : 0;
            owesReply = true;
        }
    }

    /** Returns whether it sent one. */
    boolean reply() {
        long taken = inbox.taken();
        if (!(owesReply || taken != consumed) || !link.takeRoom(1)) {
            return false;
        }
        owesReply = false;
        consumed = taken;
        reply.set(JAVA_LONG, Orders.DONE, done);
        reply.set(JAVA_LONG, Orders.CONSUMED, consumed);
        reply.set(JAVA_LONG, Orders.REFUSAL, refusal);
        link.target.send(Orders.REPLY, reply, 0, Orders.BYTES, BatchedQueuePair.BATCHED | Post.COMPLETION);
        link.ringDoorbell();
        return true;
    }

    private int carryOut(int kind, long inStage, MemorySegment order) {
        long address = order.get(JAVA_LONG_UNALIGNED, Orders.ADDRESS);
        int bytes = order.get(JAVA_INT_UNALIGNED, Orders.LENGTH);
        boolean atomic = Orders.rightFor(kind) == Access.ATOMIC;
        StagedMemory target = regions.own.find(order.get(JAVA_INT_UNALIGNED, Orders.TOKEN));
        if (target == null
                || !target.memory.covers(address, bytes)
                || !target.memory.rights().contains(Orders.rightFor(kind))
                || (atomic && (bytes != Long.BYTES || address % Long.BYTES != 0))) {
            return Orders.OUTSIDE_REGIONS;
        }
        try {
            long operand = order.get(JAVA_LONG_UNALIGNED, Orders.OPERAND);
            long word = target.offsetOf(address);
            if (!atomic) {
                stage.copy(kind == Orders.WRITE, target, address, inStage, bytes);
            } else if (kind == Orders.ADD) {
                stage.setWord(inStage, target.open().fetchAdd(word, operand));
            } else {
                stage.setWord(
                        inStage,
                        target.open().compareSwap(word, order.get(JAVA_LONG_UNALIGNED, Orders.EXPECTED), operand));
            }
            return Orders.NOT_REFUSED;
        } catch (IllegalStateException closed) {
            return Orders.OUTSIDE_REGIONS;
        } catch (GdaException e) {
            LoggerFactory.getLogger(OrderResponder.class).warn("Cannot stage for {}: {}", link.peer, e.getMessage());
            return Orders.COPY_FAILED;
        }
    }
}
