package dev.gda.proxy.staging;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.GdaException;
import dev.gda.api.Operation;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.Status;
import dev.gda.api.base.RemoteMemory;
import dev.gda.proxy.posting.BatchedQueuePair;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The initiator's half of a staged connection. Requests pass three steps, each in order, and several are under way at
 * once. Staging thread only, but for the two volatile counts.
 *
 * <ol>
 *   <li>Start: copy a put's bytes off the GPU, post, and order the peer to copy at its end.
 *   <li>Collect: get a result from the peer's stage, once the peer has put it there.
 *   <li>Finish: copy a result to the GPU.
 * </ol>
 */
final class RequestPipeline {
    private static final int BATCHED = BatchedQueuePair.BATCHED;

    /** The other end of the connection. */
    record Peer(long instance, long stage, int stageKey, int receiveDepth) {}

    /** Storing it publishes the requests below it. */
    volatile long published;

    /** Storing it publishes the results of the requests below it, and frees their slots. */
    volatile long finished;

    private final StagedRequest[] slots;
    private final BatchedQueuePair link;
    private final StagedRegions regions;
    private final Stage stage;
    private final Peer peer;
    private final MemorySegment order = MemorySegment.ofArray(new long[Orders.BYTES / Long.BYTES]);

    private long started;
    private long collected;
    private long lastFetch;
    private long stageTaken;
    private long stageFreed;
    private long orders;
    private long lastWriteOrder;
    private long answered;
    private long messagesSent;
    private long messagesConsumed;
    private long refusal = Orders.NOT_REFUSED;

    /** Why the next request cannot start. Those before it still complete. */
    private @Nullable PostFailedException fault;

    RequestPipeline(StagedRequest[] slots, BatchedQueuePair link, StagedRegions regions, Stage stage, Peer peer) {
        this.slots = slots;
        this.link = link;
        this.regions = regions;
        this.stage = stage;
        this.peer = peer;
    }

    void onReply(MemorySegment reply) {
        answered = Math.min(orders, reply.get(JAVA_LONG_UNALIGNED, Orders.DONE));
        messagesConsumed = reply.get(JAVA_LONG_UNALIGNED, Orders.CONSUMED);
        refusal = reply.get(JAVA_LONG_UNALIGNED, Orders.REFUSAL);
    }

    /** Returns whether any request took a step, and throws if the oldest has failed. */
    boolean advance() {
        long before = started + collected + finished;
        for (long end = published; started < end && fault == null && start(slot(started)); ) {
            started++;
        }
        while (collected < started && collect(slot(collected))) {
            collected++;
        }
        link.ringDoorbell();
        finish();
        return started + collected + finished != before;
    }

    /** Completes what can be, which after a failure of the link is what had succeeded before it. */
    @SuppressWarnings("NonAtomicVolatileUpdate") // it has one writer
    void finish() {
        for (; finished < started; finished++) {
            StagedRequest request = slot(finished);
            if (request.orders > answered && refusal != Orders.NOT_REFUSED) {
                throw refusal == Orders.OUTSIDE_REGIONS
                        ? failure(Status.REMOTE_ACCESS, request, "")
                        : failure(Status.REMOTE_OPERATION, request, "its GPU's copy failed, and its log says why");
            }
            if (finished == collected || request.orders > answered || !link.hasCompleted(request.mark)) {
                return;
            }
            if (request.fetches()) {
                copyLocal(request, true);
            }
            stageFreed = request.stageEnd;
        }
        if (fault != null) {
            throw fault;
        }
    }

    /** Returns false if it must wait, or has a {@link #fault}. */
    private boolean start(StagedRequest request) {
        boolean transfers = request.operation != null && request.operation != Operation.SEND && request.bytes > 0;
        StagedMemory localGpu = transfers && request.usesLocal ? regions.own.find(request.lkey) : null;
        RemoteMemory remoteGpu = transfers ? regions.imported.find(peer.instance, request.rkey) : null;
        boolean ordersPeer = remoteGpu != null || request.operation == Operation.SEND;
        if (localGpu != null && !localGpu.memory.covers(request.local, request.bytes)) {
            fault = failure(Status.LOCAL_PROTECTION, request, "");
        } else if (remoteGpu != null
                && !(remoteGpu.covers(request.remote, request.bytes)
                        && remoteGpu.rights().contains(Orders.rightFor(request.orderKind())))) {
            fault = failure(Status.REMOTE_ACCESS, request, "");
        }
        if (fault != null
                || mustWait(request, ordersPeer)
                || !link.takeRoom(2)
                || ((localGpu != null || remoteGpu != null) && !takeStage(request))) {
            return false;
        }
        request.localGpu = localGpu;
        request.collects = remoteGpu != null && request.fetches() && request.usesLocal;
        try {
            if (request.operation == Operation.PUT) {
                copyLocal(request, false);
            }
        } catch (PostFailedException e) {
            fault = e;
            return false;
        }
        post(request, remoteGpu != null);
        request.orders = ordersPeer ? ++orders : 0;
        lastWriteOrder = ordersPeer && request.operation != Operation.GET ? orders : lastWriteOrder;
        lastFetch = request.fetches() ? started + 1 : lastFetch;
        request.mark = link.mark();
        request.stageEnd = stageTaken;
        if (localGpu != null) {
            link.ringDoorbell(); // this piece travels while the next is copied
        }
        return true;
    }

    /** The link orders what goes straight to the peer's memory, and the peer its orders. Nothing orders the two. */
    private boolean mustWait(StagedRequest request, boolean ordersPeer) {
        return (request.fenced && finished < lastFetch)
                || (!ordersPeer && request.operation != null && answered < lastWriteOrder)
                || (request.operation == Operation.SEND && messagesSent - messagesConsumed >= peer.receiveDepth);
    }

    private boolean takeStage(StagedRequest request) {
        long bytes = (request.bytes + Orders.ALIGNMENT - 1) & -Orders.ALIGNMENT;
        long beforeWrap = Stage.RING_BYTES - stageTaken % Stage.RING_BYTES;
        long start = bytes <= beforeWrap ? stageTaken : stageTaken + beforeWrap;
        if (start + bytes - stageFreed > Stage.RING_BYTES) {
            return false;
        }
        request.place = (int) (start % Stage.RING_BYTES);
        stageTaken = start + bytes;
        return true;
    }

    private void post(StagedRequest request, boolean toStage) {
        QueuePair target = link.target;
        int bytes = (int) request.bytes;
        if (request.operation == Operation.SEND) {
            target.send(Orders.MESSAGE, BATCHED);
            target.send(request.rkey, request.inline, 0, bytes, BATCHED);
            messagesSent++;
        } else if (request.operation == Operation.PUT) {
            long remote = toStage ? inPeersStage(request) : request.remote;
            int rkey = toStage ? peer.stageKey : request.rkey;
            if (request.usesLocal) {
                target.put(addressOf(request), keyOf(request), remote, rkey, bytes, BATCHED);
            } else {
                target.putInline(request.inline, 0, remote, rkey, bytes, BATCHED);
            }
        } else if (request.fetches() && !toStage) {
            postFetch(request);
        }
        if (toStage) {
            order.set(JAVA_LONG, Orders.ADDRESS, request.remote);
            order.set(JAVA_INT, Orders.TOKEN, request.rkey);
            order.set(JAVA_INT, Orders.LENGTH, bytes);
            order.set(JAVA_LONG, Orders.OPERAND, request.operand);
            order.set(JAVA_LONG, Orders.EXPECTED, request.expected);
            // A message may overtake an atomic on host memory.
            int options = request.isAtomic() ? BATCHED | Post.FENCE : BATCHED;
            target.send(request.place | request.orderKind(), order, 0, Orders.BYTES, options);
        }
    }

    /** There is room, so the forms that may refuse do not. */
    private void postFetch(StagedRequest request) {
        long local = addressOf(request);
        int lkey = keyOf(request);
        if (request.operation == Operation.GET) {
            link.target.get(local, lkey, request.remote, request.rkey, request.bytes, BATCHED);
        } else if (request.operation == Operation.ATOMIC_ADD) {
            var _ = link.target.tryAtomicFetchAdd(
                    local, lkey, request.remote, request.rkey, request.operand, BATCHED, 0);
        } else {
            var _ = link.target.tryAtomicCompareSwap(
                    local, lkey, request.remote, request.rkey, request.expected, request.operand, BATCHED, 0);
        }
    }

    private boolean collect(StagedRequest request) {
        if (request.collects) {
            if (answered < request.orders || !link.takeRoom(1)) {
                return false;
            }
            link.target.get(
                    addressOf(request), keyOf(request), inPeersStage(request), peer.stageKey, request.bytes, BATCHED);
            request.mark = link.mark();
        }
        return true;
    }

    private void copyLocal(StagedRequest request, boolean toGpu) {
        try {
            if (request.localGpu != null) {
                stage.copy(toGpu, request.localGpu, request.local, request.place, request.bytes);
            }
        } catch (IllegalStateException closed) {
            throw failure(Status.LOCAL_PROTECTION, request, "the region was closed");
        } catch (GdaException e) {
            throw failure(Status.GENERAL, request, "the GPU's copy failed: " + e.getMessage());
        }
    }

    private long addressOf(StagedRequest request) {
        return request.localGpu == null ? request.local : stage.region.address() + request.place;
    }

    private int keyOf(StagedRequest request) {
        return request.localGpu == null ? request.lkey : stage.region.key();
    }

    private long inPeersStage(StagedRequest request) {
        return peer.stage + Stage.incoming(request.place);
    }

    private StagedRequest slot(long number) {
        return slots[(int) (number % slots.length)];
    }

    private PostFailedException failure(Status status, StagedRequest request, String detail) {
        return new PostFailedException(status, Objects.requireNonNull(request.operation), link.peer, detail);
    }
}
