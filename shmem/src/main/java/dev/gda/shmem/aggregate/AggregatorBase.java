package dev.gda.shmem.aggregate;

import dev.gda.api.concurrent.Waiter;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.FailureState;
import dev.gda.shmem.Aggregator;
import dev.gda.shmem.collective.CollectiveCall;
import dev.gda.shmem.collective.Collectives;
import dev.gda.shmem.transport.Transfers;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** All of an aggregator but the code that runs for each item, which is in {@code ItemLoops}. */
abstract class AggregatorBase implements Aggregator<Object>, Pump.Client {
    /**
     * What one is made of.
     *
     * @param number the same on all PEs
     * @param free gives the mailboxes back; collective
     */
    record Parts(
            Fabric fabric,
            Collectives world,
            Pump pump,
            Mailboxes mailboxes,
            long number,
            Conveyor items,
            @Nullable Conveyor replies,
            Runnable barrierAll,
            Runnable free) {}

    private static final long IDLE_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    final int me;

    /** The owner while it may push, and otherwise null; so one comparison covers every misuse. */
    @Nullable
    Thread pusher = Thread.currentThread();

    /** For the messages that are sent while others are unpacked. */
    int stamp;

    private final Parts parts;
    private final FailureState failure;
    private final Thread owner = Thread.currentThread();
    private final Conveyor.Unpacker itemUnpacker = this::unpackItems;
    private final Conveyor.Unpacker replyUnpacker = this::unpackReplies;
    private boolean finishing;
    private boolean closed;

    AggregatorBase(Parts parts) {
        this.parts = parts;
        this.me = parts.world.myPe();
        this.failure = parts.fabric.failure();
    }

    abstract int unpackItems(byte[] message, int at, int end, int sender);

    abstract int unpackReplies(byte[] message, int at, int end, int sender);

    @Override
    public final void finish() {
        requireCallable();
        finishing = true;
        try {
            parts.world.await(CollectiveCall.Kind.FINISH, parts.number, this::awaited);
        } finally {
            finishing = false;
        }
        parts.items.beginRound();
        if (parts.replies != null) {
            parts.replies.beginRound();
        }
        parts.barrierAll.run();
    }

    @Override
    public final void close() {
        // The block ends with its Shmem. After a failure, finish throws, so that nobody trusts a partial result.
        if (closed || !parts.mailboxes.block().scope().isAlive()) {
            return;
        }
        // The others also wait while this PE's handlers run, however long, and that is no deadlock.
        Waiter waiter = parts.fabric.waiter();
        try (var _ = parts.fabric.setup().closing("Aggregator.close", () -> waiter.stalledNanos() > IDLE_NANOS)) {
            finish();
        }
        closed = true;
        pusher = null;
        parts.pump.remove(this);
        parts.free.run();
    }

    @Override
    public final Thread owner() {
        return owner;
    }

    @Override
    public final void allowCalls(boolean allowed) {
        pusher = allowed && !closed ? owner : null;
    }

    @Override
    public final boolean allowsCalls() {
        return pusher != null;
    }

    @Override
    public final boolean advance(int stamp, boolean inCollective) {
        this.stamp = stamp;
        Conveyor replies = parts.replies;
        boolean moved = parts.items.receive(itemUnpacker, stamp, inCollective);
        moved |= finishing && parts.items.sendLast(stamp);
        if (replies != null) {
            moved |= replies.receive(replyUnpacker, stamp, inCollective);
            moved |= finishing && parts.items.awaitedSender() == HopPlan.NOBODY && replies.sendLast(stamp);
        }
        return moved;
    }

    @Override
    public final void setAside() {
        parts.items.setAside();
        if (parts.replies != null) {
            parts.replies.setAside();
        }
    }

    @Override
    public final boolean isUnfinished() {
        return parts.items.isUsed();
    }

    /** Empties a full buffer, and takes this turn to handle what has come. */
    final void makeRoom(BufferedLink link) {
        failure.check();
        Waiter waiter = parts.fabric.waiter();
        long wait = Waiter.BEGIN;
        // Passing others' items on may empty the buffer, or fill it again.
        for (int full = link.filled; link.filled >= full; ) {
            boolean sent = link.trySend(parts.pump.stamp(), false);
            if (parts.pump.advance(false) || sent) {
                wait = Waiter.BEGIN;
                continue;
            }
            if (Waiter.isSlow(wait) && failure.hasClosed(link.pe)) {
                throw failure.closedEarly(link.pe, "push");
            }
            wait = waiter.pause(wait);
            if (Waiter.needsReport(wait)) {
                wait = waiter.report(
                        wait,
                        "PE " + link.pe + " to take the items of aggregator number " + parts.number
                                + ", which it does in push, in finish and while it waits in this library"
                                + " (if it polls in a loop of its own, or has set aside all that it may, call finish before that)");
            }
        }
    }

    /** Returns the error for a push that was refused. */
    final RuntimeException refuse(int pe) {
        requireCallable();
        return Transfers.noSuchPe(pe, parts.items.linkTo.length);
    }

    private void requireCallable() {
        if (closed) {
            throw new IllegalStateException("This aggregator is closed");
        } else if (!owner.equals(Thread.currentThread())) {
            throw new WrongThreadException("This aggregator belongs to the thread that made it, " + owner);
        } else if (pusher == null) {
            throw new IllegalStateException("A handler cannot push or finish, since that may have to wait for other"
                    + " handlers. Return a reply, or keep the item in a list and push it after finish.");
        }
        failure.check();
    }

    private int awaited() {
        int pe = awaited(parts.items);
        return pe != HopPlan.NOBODY || parts.replies == null ? pe : awaited(parts.replies);
    }

    private static int awaited(Conveyor conveyor) {
        int pe = conveyor.awaitedSender();
        return pe != HopPlan.NOBODY ? pe : conveyor.awaitedReceiver();
    }
}
