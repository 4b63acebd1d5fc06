package dev.gda.mlx5;

import static dev.gda.ring.Fields.BE64;
import static dev.gda.ring.Fields.pair;

import dev.gda.api.Status;
import dev.gda.ring.Barriers;
import dev.gda.ring.Cursor;
import dev.gda.ring.ReceiveCqe;
import dev.gda.ring.ReceiveQueue;
import dev.gda.ring.Ring;
import dev.gda.ring.Rings;

/** A ConnectX receive ring: pointer segments, announced through the doorbell record alone. */
final class Mlx5Receives implements ReceiveQueue {
    private static final int SEGMENT = 16;
    private static final int END_OF_LIST_KEY = 0x100;

    private final Ring ring;
    private final int mask;
    private final Cursor producer;
    private final Mlx5Completions completions;
    private int oldest;

    Mlx5Receives(Rings rings) {
        ring = rings.receive();
        mask = ring.depth() - 1;
        producer = new Cursor(ring);
        completions = new Mlx5Completions(rings.receiveCompletions());
        oldest = (int) ring.start();
    }

    @Override
    public void post(long address, int key, int bytes) {
        pointer(producer.offset(), address, key, bytes);
        if (ring.stride() > SEGMENT) {
            pointer(producer.offset() + SEGMENT, 0, END_OF_LIST_KEY, 0);
        }
        producer.advance();
    }

    @Override
    public boolean poll(ReceiveCqe cqe) {
        if (!completions.ready()) {
            return false;
        }
        int kind = completions.kind();
        if (kind == Mlx5Completions.RECEIVE_ERROR) {
            cqe.fail(completions.status(), completions.describeError());
        } else if (kind < Mlx5Completions.RECEIVED_WRITE
                || kind > Mlx5Completions.RECEIVED_SEND_WITH_IMMEDIATE
                || completions.queuePair() != ring.id()
                || ((completions.index() - oldest) & mask) != 0
                || (completions.carriesPayload() && completions.bytes() > completions.payloadRoom())) {
            cqe.fail(Status.GENERAL, "the NIC wrote a completion that fits no posted receive: " + completions);
        } else {
            int immediate = kind == Mlx5Completions.RECEIVED_SEND ? 0 : completions.immediate();
            cqe.succeed(immediate, completions.bytes(), kind == Mlx5Completions.RECEIVED_WRITE);
            if (completions.carriesPayload()) {
                cqe.carriedIn(completions.entries(), completions.payloadOffset());
            }
        }
        oldest++;
        completions.advance();
        return true;
    }

    @Override
    public void ringDoorbell() {
        completions.acknowledge();
        Barriers.storeRecord(ring.record(), 0, (int) producer.count() & 0xffff);
    }

    private void pointer(long at, long address, int key, int bytes) {
        ring.entries().set(BE64, at, pair(bytes, key));
        ring.entries().set(BE64, at + 8, address);
    }
}
