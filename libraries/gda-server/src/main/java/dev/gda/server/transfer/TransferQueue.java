package dev.gda.server.transfer;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.Operation;
import dev.gda.api.PieceList;
import dev.gda.api.RemoteRegion;
import dev.gda.api.concurrent.Deadline;
import dev.gda.api.failure.Cleanup;
import dev.gda.server.NodeCounter;
import dev.gda.server.control.ControlChannel;
import dev.gda.server.control.Negotiation;
import dev.gda.server.memory.BufferName;
import dev.gda.server.memory.HostWindow;
import dev.gda.server.memory.ServedMemory;
import dev.gda.server.poll.Pipeline;
import dev.gda.server.poll.Polled;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Starts a connection's transfers in order, as their lanes and keys come, and sees each through the failure of queue pairs.
 *
 * <p>When one fails, nothing starts until all else has stopped and the peer has closed its end. The transfers that were
 * hit are then repeated from their start, with fresh keys if a request was refused. So the one whose buffer is closed fails
 * on asking for keys, and one that keeps failing with none beside it fails for good. Thread-safe.
 */
public final class TransferQueue {
    /** How long a new connection waits for its other rails, so that its first transfer is striped. */
    private static final Duration RAILS_PATIENCE = Duration.ofMillis(500);

    private final PeerContext context;
    private final LaneTable lanes;
    private final ImportTable imports;
    private final SharePoster poster;
    private final RunningSet running = new RunningSet();
    private final Polled member = new Member();

    // A transfer goes through these in turn. Keys are fetched ahead for the admitted.
    private final Deque<TransferFuture<?>> queued = new ArrayDeque<>();
    private final Deque<TransferFuture<?>> admitted = new ArrayDeque<>();
    private @Nullable TransferFuture<?> posting;
    private final List<TransferFuture<?>> interrupted = new ArrayList<>();
    private final Deque<TransferFuture<?>> finished = new ArrayDeque<>();

    private long submitted;
    private boolean broken;
    private boolean pumping;
    private volatile boolean due;
    private volatile @Nullable GdaException end;

    public TransferQueue(NodeParts node, ControlChannel control, Negotiation.Agreed agreed) {
        context = new PeerContext(node, control, agreed.rails(), this::wake);
        lanes = new LaneTable(context, agreed);
        imports = new ImportTable(context);
        poster = new SharePoster(context, this::shareEnded, this::afterShare);
    }

    /** Ranges and rights have been checked, as for the next two. */
    public CompletableFuture<@Nullable Void> transfer(
            Operation operation,
            ServedMemory local,
            BufferName remote,
            PieceList pieces,
            byte @Nullable [] notification) {
        TransferFuture<@Nullable Void> transfer = new TransferFuture<>(context, operation, remote, pieces);
        local.retain();
        try {
            transfer.near = local.nearest(context.rails.devices());
            // Registering is slow, so not on the poller; but a long queue must not hold a file open for each put.
            if (context.rails.devices().size() == 1 && local.makeRoom()) {
                local.placement(context.rails.devices().getFirst());
            }
        } catch (RuntimeException e) {
            throw Cleanup.after(e, local::release);
        }
        transfer.local = local;
        if (transfer.isBrief()) {
            context.node.poller.stayAwake(TransferFuture.BRIEF_NANOS);
        }
        transfer.notification = notification;
        return submit(transfer);
    }

    public CompletableFuture<@Nullable Void> transfer(
            Operation operation,
            MemorySegment local,
            BufferName remote,
            PieceList pieces,
            byte @Nullable [] notification) {
        TransferFuture<@Nullable Void> transfer = new TransferFuture<>(context, operation, remote, pieces);
        transfer.window = new HostWindow(local);
        transfer.notification = notification;
        return submit(transfer);
    }

    public CompletableFuture<Long> atomic(
            Operation operation, BufferName remote, long offset, long expected, long value) {
        TransferFuture<Long> atomic =
                new TransferFuture<>(context, operation, remote, PieceList.of(offset, 0, Long.BYTES));
        atomic.expected = expected;
        atomic.value = value;
        return submit(atomic);
    }

    /** The peer wants the keys to a buffer back. */
    public void recall(long id) {
        imports.recall(id);
    }

    public void openRails() {
        Deadline deadline = new Deadline(RAILS_PATIENCE);
        synchronized (context) {
            var _ = end == null ? lanes.choose(-1, -1) : null;
            try {
                while (lanes.isOpening() && !deadline.hasPassed()) {
                    TimeUnit.NANOSECONDS.timedWait(context, deadline.nextSleepNanos());
                }
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }
    }

    public Map<String, Long> bytesByDevice() {
        synchronized (context) {
            return lanes.bytesByDevice();
        }
    }

    /** Stops and fails all that has not completed. It may run more than once. */
    public void end(GdaException cause) {
        List<Pipeline> open;
        synchronized (context) {
            end = Objects.requireNonNullElse(end, cause);
            open = lanes.close();
        }
        Cleanup cleanup = new Cleanup();
        open.forEach(pipeline -> cleanup.run(() -> pipeline.queuePair().abort(cause)));
        open.forEach(pipeline -> cleanup.run(pipeline::close));
        Runnable closeImports;
        synchronized (context) {
            closeImports = imports.close();
        }
        cleanup.run(this::step).run(closeImports).finish();
    }

    private <T extends @Nullable Object> CompletableFuture<T> submit(TransferFuture<T> transfer) {
        context.control.tally.add(NodeCounter.TRANSFERS_IN_FLIGHT, 1);
        boolean done;
        boolean othersDone;
        synchronized (context) {
            transfer.number = submitted++;
            queued.add(transfer);
            pump();
            // Where posting does the work, as on shm, it is over now and the poller need not wake.
            done = finished.removeLastOccurrence(transfer);
            othersDone = !finished.isEmpty();
        }
        if (othersDone) {
            wake();
        }
        if (done) {
            transfer.finish();
        }
        return transfer;
    }

    private void wake() {
        due = true;
        context.node.poller.activate(member);
    }

    private int step() {
        due = false;
        List<TransferFuture<?>> done;
        synchronized (context) {
            pump();
            done = List.copyOf(finished);
            finished.clear();
        }
        Cleanup cleanup = new Cleanup();
        done.forEach(transfer -> cleanup.run(transfer::finish));
        cleanup.finish();
        return 1;
    }

    private void pump() {
        pumping = true;
        try {
            while (end == null && advance()) {
                // Each step may have made room for the next.
            }
            if (end != null) {
                failAll(end);
            }
            if (!broken) { // or the owner could pass the atomics' turn on while one of this end's may still land
                imports.sweep();
            }
        } finally {
            pumping = false;
        }
    }

    /** Returns false if nothing more can be done for now. */
    private boolean advance() {
        TransferFuture<?> partial = posting;
        if (partial != null) {
            return post(partial);
        } else if (broken) {
            return running.isEmpty() && recover();
        } else if (lanes.isResetting()) {
            return false;
        }
        admit();
        TransferFuture<?> next = admitted.peek();
        return next != null && start(next);
    }

    private void admit() {
        for (TransferFuture<?> next; (next = queued.peek()) != null; ) {
            next.buffer = imports.tryUse(next.remote);
            if (next.buffer == null) {
                return;
            }
            admitted.add(queued.remove());
            if (admitted.size() > 1 && !next.buffer.held) {
                var _ = isReady(next);
            }
        }
    }

    /** Chooses its lanes, and tells whether they and their keys are there. It sends for what is missing. */
    private boolean isReady(TransferFuture<?> transfer) {
        PeerBuffer buffer = transfer.buffer();
        List<TransferLane> best = buffer.near == 0
                ? List.of()
                : transfer.isAtomic() ? lanes.choose(-1, -1) : lanes.choose(transfer.near, buffer.near);
        // A rail that is just coming up must not make the owner move the atomics of all its peers.
        if (best == null || (transfer.isAtomic() && buffer.atomicDevices == 0 && lanes.isOpening())) {
            return false;
        }
        long stripes = Math.max(1, transfer.pieces.bytes() / SharePoster.SHORTEST_STRIPE);
        transfer.lanes = transfer.isAtomic() || stripes >= best.size() ? best : best.subList(0, (int) stripes);
        return imports.hasKeys(buffer, transfer.lanes, transfer.isAtomic());
    }

    private boolean start(TransferFuture<?> next) {
        GdaException refused = next.buffer().failure;
        if (refused == null && !isReady(next)) {
            return false;
        }
        next.failure = refused == null ? next.verdict : refused;
        try {
            if (next.failure == null) {
                if (next.isAtomic()) {
                    next.lanes = List.of(atomicLane(next));
                }
                SharePoster.plan(next);
                if (!running.admits(next)) {
                    return false;
                }
            }
        } catch (RuntimeException e) {
            next.failure = context.failureOf(e);
        }
        admitted.remove();
        if (next.failure == null) {
            running.add(next);
            posting = next;
        } else {
            finish(next);
        }
        return true;
    }

    /** A NIC's atomics exclude only each other, so the owner names the one whose turn it is. */
    private TransferLane atomicLane(TransferFuture<?> atomic) {
        for (TransferLane lane : atomic.lanes) {
            RemoteRegion region = atomic.buffer().regions.get(lane.pair);
            if (region != null
                    && region.rights().contains(Access.ATOMIC)
                    && lane.joins(-1, atomic.buffer().atomicDevices)
                    && lane.device.capabilities().nativeAtomics()) {
                return lane;
            }
        }
        throw new GdaException("No device that reaches " + context.control.peer + " has atomics on this buffer. They"
                + " work through one atomicity domain only: the first provider to use it. Use a request instead.");
    }

    /** Returns false if the transfer must wait for a staging buffer. */
    private boolean post(TransferFuture<?> transfer) {
        try {
            while (!transfer.whollyPosted && transfer.failure == null && !broken) {
                if (!poster.postNext(transfer)) {
                    return false;
                }
            }
        } catch (RuntimeException e) {
            transfer.failure = context.failureOf(e);
        }
        posting = null;
        settle(transfer);
        return true;
    }

    private void shareEnded(TransferFuture<?> transfer, @Nullable TransferLane lane, @Nullable GdaException failure) {
        if (lane != null && failure != null) {
            GdaException cause = Objects.requireNonNullElse(lane.failure, failure);
            lane.failure = cause;
            transfer.interruption = cause;
            broken = true;
        } else if (transfer.failure == null) {
            transfer.failure = failure;
        }
        if (!transfer.equals(posting)) {
            settle(transfer);
        }
    }

    private void afterShare() {
        if (Thread.holdsLock(context) && pumping) {
            return;
        } else if (end == null) {
            wake();
        } else {
            step(); // the poller may be gone
        }
    }

    private void settle(TransferFuture<?> transfer) {
        if (transfer.shares > 0) {
            return;
        }
        running.remove(transfer);
        if (transfer.interruption == null && (transfer.whollyPosted || transfer.failure != null)) {
            finish(transfer);
        } else {
            interrupted.add(transfer);
        }
    }

    private void finish(TransferFuture<?> transfer) {
        if (transfer.buffer != null) {
            imports.endUse(transfer.buffer);
        }
        finished.add(transfer);
    }

    /** Returns false if the connection is to end instead. */
    private boolean recover() {
        for (TransferFuture<?> transfer : interrupted) {
            if (transfer.interruption instanceof GdaTimeoutException timeout) {
                context.end(timeout);
                return false;
            }
        }
        broken = false;
        lanes.resetFailed();
        interrupted.sort(Comparator.comparingLong(transfer -> -transfer.number));
        for (TransferFuture<?> transfer : interrupted) {
            GdaException cause = transfer.interruption;
            if (cause != null) {
                judge(transfer, cause);
            }
            transfer.rewind();
            admitted.addFirst(transfer);
        }
        interrupted.clear();
        return true;
    }

    private void judge(TransferFuture<?> transfer, GdaException cause) {
        boolean refusal = LaneTable.isRefusal(cause);
        if (refusal) {
            imports.dropKeys(transfer.buffer());
        }
        transfer.attemptsLost++;
        if (transfer.failure != null) {
            transfer.verdict = transfer.failure;
        } else if (transfer.isAtomic()) {
            transfer.verdict = new GdaException(
                    "The atomic may or may not have taken effect, so it is not repeated. " + cause.getMessage(), cause);
        } else if (interrupted.size() == 1
                && transfer.attemptsLost >= RunningSet.SUSPECT + (refusal ? 0 : lanes.railCount())) {
            transfer.verdict = cause;
        }
    }

    private void failAll(GdaException cause) {
        TransferFuture<?> partial = posting;
        posting = null;
        if (partial != null) {
            settle(partial);
        }
        for (Collection<TransferFuture<?>> stage : List.of(interrupted, admitted, queued)) {
            for (TransferFuture<?> transfer : stage) {
                transfer.failure = cause;
                finished.add(transfer);
            }
            stage.clear();
        }
    }

    private final class Member extends Polled {
        @Override
        public int step() {
            return due ? TransferQueue.this.step() : 0;
        }

        @Override
        public boolean isExpecting() {
            return due;
        }

        /** The connection's end has done it. */
        @Override
        public void close() {}
    }
}
