package dev.gda.proxy.atomics;

import static dev.gda.proxy.atomics.AtomicMessages.slot;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.MessageHandler;
import dev.gda.api.Operation;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.Status;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.MemoryFaultException;
import dev.gda.api.concurrent.MessageQueue;
import dev.gda.proxy.posting.BatchedQueuePair;
import dev.gda.proxy.posting.LiveCounters;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Atomics as messages on one queue pair, behind the data that they signal. The user's messages share that queue pair,
 * so they are sent only when the peer's inbox has room: one that waited in the network would hold up atomics
 * and replies. Proxy thread only, except for the inbox.
 */
public final class AtomicEmulator implements MessageHandler {
    private static final long PROBE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
    private static final int PASSES_PER_CLOCK_READ = 16;

    public final MessageQueue inbox;
    public final BatchedQueuePair link;
    private final AtomicTargets targets;
    private final long peerInstance;
    private final AtomicResponder responder;
    private final LiveCounters counts;
    private final int peerInbox;
    private final MemorySegment outgoing = Arena.ofAuto().allocate(AtomicMessages.BYTES, Long.BYTES);

    // For each atomic that awaits its reply.
    private final int[] kinds = new int[AtomicMessages.WINDOW];
    private final long[] resultAddresses = new long[AtomicMessages.WINDOW];
    private final int[] resultKeys = new int[AtomicMessages.WINDOW];

    private long sent;
    private long answered;
    private long messagesSent;
    private long messagesConsumed;
    private long replyMark;
    private boolean replying;
    private boolean escaped;
    private boolean heldBack;
    private long silentPasses;
    private long silentSince;
    private @Nullable PostFailedException refusal;

    public AtomicEmulator(
            BatchedQueuePair link,
            AtomicTargets targets,
            long peerInstance,
            int inbox,
            int peerInbox,
            LiveCounters counts) {
        this.link = link;
        this.targets = targets;
        this.peerInstance = peerInstance;
        this.responder = new AtomicResponder(targets, counts);
        this.counts = counts;
        this.inbox = new MessageQueue(inbox);
        this.peerInbox = peerInbox;
    }

    public long sent() {
        return sent;
    }

    public long answered() {
        return answered;
    }

    /** Returns why atomic number {@link #answered} failed, if it did. */
    public @Nullable PostFailedException refusal() {
        return refusal;
    }

    public boolean isReplying() {
        return replying;
    }

    /** Checks an atomic before {@link #tryAtomic}. The target checks again, but by then later puts are on their way. */
    public @Nullable PostFailedException faultIn(int kind, long local, int localKey, long remote, int remoteKey) {
        AtomicTargets.Remote region = targets.imports.find(peerInstance, remoteKey);
        if (region == null
                || !region.memory().rights().contains(Access.ATOMIC)
                || !region.memory().covers(remote, Long.BYTES)) {
            return failure(Status.REMOTE_ACCESS, kind, "");
        }
        if (AtomicMessages.fetches(kind) && resultMemory(local, localKey) == null) {
            return failure(Status.LOCAL_PROTECTION, kind, "an emulated atomic's result must go to host memory");
        }
        outgoing.set(JAVA_LONG, AtomicMessages.TOKEN, region.token());
        return null;
    }

    /** Sends the atomic that {@link #faultIn} has just passed. Returns false if it must wait. */
    public boolean tryAtomic(int kind, long local, int localKey, long remote, long compare, long operand, int options) {
        if (sent - answered == AtomicMessages.WINDOW || !link.takeRoom(1)) {
            return false;
        }
        outgoing.set(JAVA_LONG, AtomicMessages.ADDRESS, remote);
        outgoing.set(JAVA_LONG, AtomicMessages.OPERAND, operand);
        outgoing.set(JAVA_LONG, AtomicMessages.COMPARE, compare);
        int slot = slot(sent++);
        kinds[slot] = kind;
        resultAddresses[slot] = local;
        resultKeys[slot] = localKey;
        link.target.send(kind, outgoing, 0, AtomicMessages.BYTES, options);
        return true;
    }

    public boolean trySend(int immediate, MemorySegment payload, long offset, int bytes, int options) {
        boolean escape = AtomicMessages.isReserved(immediate);
        heldBack = messagesSent - messagesConsumed == peerInbox;
        if (heldBack || !link.takeRoom(escape ? 2 : 1)) {
            return false;
        }
        if (escape) {
            link.target.send(AtomicMessages.ESCAPE, outgoing, 0, 0, BatchedQueuePair.BATCHED);
        }
        link.target.send(immediate, payload, offset, bytes, options);
        messagesSent++;
        return true;
    }

    /** Handles what has arrived and answers it. Returns whether there was anything to do. */
    public boolean exchange() {
        boolean worked = receive();
        long consumed = inbox.taken();
        boolean replied = false;
        while (responder.owesReply(consumed) && link.takeRoom(1)) {
            responder.writeReply(outgoing, consumed);
            int report = responder.owesReply(consumed) ? 0 : Post.COMPLETION;
            link.target.send(
                    AtomicMessages.REPLY, outgoing, 0, AtomicMessages.BYTES, BatchedQueuePair.BATCHED | report);
            replyMark = link.mark();
            replied = true;
        }
        if (replied) {
            link.ringDoorbell();
        }
        if (worked || (answered == sent && !heldBack)) {
            silentPasses = 0;
        } else if (++silentPasses % PASSES_PER_CLOCK_READ == 0) {
            probeIfSilent();
        }
        // Some providers move a message on only while its sender asks about it.
        replying = responder.owesReply(consumed) || !link.hasCompleted(replyMark);
        return worked || replied;
    }

    private boolean receive() {
        try {
            return link.target.receive(AtomicMessages.WINDOW, this) > 0;
        } catch (PostFailedException e) {
            // A NIC flushes its receives when a request fails. That request's own completion says why, and throws here.
            if (e.status() == Status.FLUSHED && !link.hasCompleted(link.mark())) {
                return false;
            }
            throw e;
        }
    }

    /** Waiting for a reply leaves nothing on the wire that would fail if the peer had gone, so an empty put goes. */
    private void probeIfSilent() {
        long now = System.nanoTime();
        if (silentPasses == PASSES_PER_CLOCK_READ) {
            silentSince = now;
        } else if (now - silentSince > PROBE_NANOS && !replying && link.takeRoom(1)) {
            silentSince = now;
            link.target.put(0, 0, 0, 0, 0, BatchedQueuePair.BATCHED | Post.COMPLETION);
            replyMark = link.mark();
            link.ringDoorbell();
        }
    }

    @Override
    public void onMessage(int immediate, MemorySegment buffer, long offset, int bytes) {
        if (escaped || !AtomicMessages.isReserved(immediate)) {
            escaped = false;
            if (bytes > QueuePair.MESSAGE_LIMIT
                    || !(responder.hasRefused() || inbox.offer(immediate, buffer, offset, bytes))) {
                throw protocolError("a message for which there was no room");
            }
        } else if (immediate == AtomicMessages.ESCAPE && bytes == 0) {
            escaped = true;
        } else if (bytes != AtomicMessages.BYTES
                || immediate < AtomicMessages.ADD
                || immediate > AtomicMessages.REPLY) {
            throw protocolError(bytes + " bytes of kind 0x" + Integer.toHexString(immediate));
        } else if (immediate == AtomicMessages.REPLY) {
            onReply(buffer, offset);
        } else if (responder.isFull()) {
            throw protocolError("more than " + AtomicMessages.WINDOW + " atomics at once");
        } else if (!responder.hasRefused()) {
            responder.apply(immediate, buffer, offset);
        }
    }

    private void onReply(MemorySegment reply, long offset) {
        long applied = reply.get(JAVA_LONG_UNALIGNED, offset + AtomicMessages.APPLIED);
        long consumed = reply.get(JAVA_LONG_UNALIGNED, offset + AtomicMessages.CONSUMED);
        long refused = reply.get(JAVA_LONG_UNALIGNED, offset + AtomicMessages.REFUSAL);
        if (refusal != null) {
            return;
        }
        if (applied < answered
                || applied > (refused == AtomicMessages.NOT_REFUSED ? sent : sent - 1)
                || consumed < messagesConsumed
                || consumed > messagesSent
                || refused < AtomicMessages.NOT_REFUSED
                || refused > AtomicMessages.GPU_MEMORY) {
            throw protocolError("a reply that matches no request");
        }
        for (long atomic = answered; atomic < applied - 1; atomic++) {
            if (AtomicMessages.fetches(kinds[slot(atomic)])) {
                throw protocolError("a reply without an old value that was asked for");
            }
        }
        messagesConsumed = consumed;
        int last = slot(applied - 1);
        if (applied > answered && AtomicMessages.fetches(kinds[last])) {
            if (!deliverResult(last, reply, offset + AtomicMessages.OLD_VALUE)) {
                answered = applied - 1;
                refusal = failure(Status.LOCAL_PROTECTION, kinds[last], "its memory was gone when the reply came");
                return;
            }
        }
        answered = applied;
        int next = kinds[slot(applied)];
        refusal = switch ((int) refused) {
            case AtomicMessages.OUTSIDE_REGIONS -> failure(Status.REMOTE_ACCESS, next, "");
            case AtomicMessages.MISALIGNED -> failure(Status.REMOTE_INVALID_REQUEST, next, "");
            case AtomicMessages.GPU_MEMORY ->
                failure(
                        Status.REMOTE_INVALID_REQUEST,
                        next,
                        "an emulated atomic's target must be in host memory, unless the peer has gda-gpu and a working GPU");
            default -> null;
        };
    }

    private boolean deliverResult(int slot, MemorySegment reply, long offset) {
        LocalMemory memory = resultMemory(resultAddresses[slot], resultKeys[slot]);
        try {
            if (memory != null) {
                memory.write(reply, offset, resultAddresses[slot], Long.BYTES);
            }
            return memory != null;
        } catch (MemoryFaultException gone) {
            return false;
        }
    }

    private @Nullable LocalMemory resultMemory(long address, int key) {
        LocalMemory memory = targets.byLocalKey.apply(key);
        return memory != null && memory.gpu() == null && memory.writable() && memory.isPresent(address, Long.BYTES)
                ? memory
                : null;
    }

    private PostFailedException failure(Status status, int kind, String detail) {
        boolean add = kind == AtomicMessages.ADD || kind == AtomicMessages.FETCH_ADD;
        return new PostFailedException(
                status, add ? Operation.ATOMIC_ADD : Operation.ATOMIC_COMPARE_SWAP, link.peer, detail);
    }

    private GdaException protocolError(String what) {
        counts.errors++;
        return new GdaException("The proxy got " + what + " from " + link.peer
                + ", and has failed that queue pair. Run the same release of GDA on both sides.");
    }
}
