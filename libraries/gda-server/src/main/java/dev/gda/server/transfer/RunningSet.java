package dev.gda.server.transfer;

import dev.gda.api.PieceList;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/** The transfers that have started and not ended, and which others may start beside them. Guarded by the context's monitor. */
final class RunningSet {
    /** After a queue pair fails, this many at most are repeated. */
    private static final int MOST = 1024;

    /** A transfer that has lost so many attempts runs alone, which shows whether it is the cause. */
    static final int SUSPECT = 2;

    private final Deque<TransferFuture<?>> puts = new ArrayDeque<>();
    private int count;
    private boolean alone;

    /** The buffer of the running atomics. They are never repeated, so nothing that could fail them runs beside them. */
    private @Nullable PeerBuffer atomicsOn;

    /** The one way that all running puts take, if there is one. */
    private @Nullable Object wayOfPuts;

    boolean isEmpty() {
        return count == 0;
    }

    boolean admits(TransferFuture<?> next) {
        if (count == 0) {
            return true;
        } else if (count >= MOST || alone || next.attemptsLost >= SUSPECT) {
            return false;
        } else if (next.isAtomic() || atomicsOn != null) {
            return next.isAtomic() && next.buffer().equals(atomicsOn);
        }
        // Only a queue pair keeps order, so what takes another way waits for the puts before it.
        Object way = wayOf(next);
        return puts.isEmpty()
                || (way != null && way.equals(wayOfPuts))
                || (next.lanes.size() > 1 && puts.stream().allMatch(put -> mayOvertake(next, put)));
    }

    void add(TransferFuture<?> transfer) {
        count++;
        transfer.buffer().running++;
        alone = transfer.attemptsLost >= SUSPECT;
        atomicsOn = transfer.isAtomic() ? transfer.buffer() : null;
        if (transfer.isPut()) {
            Object way = wayOf(transfer);
            wayOfPuts = puts.isEmpty() || (way != null && way.equals(wayOfPuts)) ? way : null;
            puts.add(transfer);
        }
    }

    void remove(TransferFuture<?> transfer) {
        count--;
        transfer.buffer().running--;
        if (transfer.isPut()) {
            puts.remove(transfer);
        }
    }

    private static boolean mayOvertake(TransferFuture<?> next, TransferFuture<?> put) {
        return put.lanes.size() > 1
                && (!put.buffer().equals(next.buffer()) || !mayWrite(put.pieces, next.pieces, next.isPut()));
    }

    /** Tells whether a put may write what the other list reads or writes at the peer. */
    static boolean mayWrite(PieceList put, PieceList other, boolean otherIsPut) {
        if (put.count() != 1 || other.count() != 1) {
            return true;
        }
        long there = otherIsPut ? other.dest(0) : other.source(0);
        return put.dest(0) < there + other.bytes() && there < put.dest(0) + put.bytes();
    }

    private static @Nullable Object wayOf(TransferFuture<?> transfer) {
        return transfer.copiedByOwner ? PeerCall.WRITE : transfer.lanes.size() == 1 ? transfer.lanes.getFirst() : null;
    }
}
