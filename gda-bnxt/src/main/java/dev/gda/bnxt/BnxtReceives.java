package dev.gda.bnxt;

import static dev.gda.ring.Fields.LE64;
import static dev.gda.ring.Fields.pair;

import dev.gda.api.Status;
import dev.gda.ring.Cursor;
import dev.gda.ring.ReceiveCqe;
import dev.gda.ring.ReceiveQueue;
import dev.gda.ring.Rings;
import java.lang.foreign.MemorySegment;

/** A Thor2 receive ring. Its entries have a fixed size, and its doorbell counts them, not slots. */
final class BnxtReceives implements ReceiveQueue {
    /** The unit of every WQE, of sends too. */
    static final int SLOT = 16;

    /** Two header slots and one scatter entry. */
    static final int ENTRY = 3 * SLOT;

    private static final int RECEIVE_OF_THREE_SLOTS = 3 << 16 | 0x80;

    private final MemorySegment entries;
    private final Cursor producer;
    private final BnxtDoorbell doorbell;
    private final BnxtCompletions completions;

    BnxtReceives(Rings rings) {
        entries = rings.receive().entries();
        producer = new Cursor(rings.receive());
        doorbell = new BnxtDoorbell(rings.receive(), BnxtDoorbell.RECEIVE);
        completions = new BnxtCompletions(rings.receiveCompletions());
    }

    @Override
    public void post(long address, int key, int bytes) {
        long at = producer.offset();
        entries.set(LE64, at, RECEIVE_OF_THREE_SLOTS);
        entries.set(LE64, at + 8, producer.slot());
        entries.set(LE64, at + 16, 0);
        entries.set(LE64, at + 24, 0);
        entries.set(LE64, at + 32, address);
        entries.set(LE64, at + 40, pair(bytes, key));
        producer.advance();
    }

    @Override
    public boolean poll(ReceiveCqe cqe) {
        if (!completions.ready()) {
            return false;
        }
        if (completions.isFailure()) {
            cqe.fail(completions.receiveStatus(), completions.describeError());
        } else if (completions.type() != BnxtCompletions.RECEIVE) {
            cqe.fail(Status.GENERAL, "the NIC wrote a completion that fits no posted receive: " + completions);
        } else {
            cqe.succeed(completions.immediate(), completions.bytes(), completions.cameFromWrite());
        }
        completions.advance();
        return true;
    }

    @Override
    public void ringDoorbell() {
        completions.acknowledge();
        doorbell.ring(producer);
    }
}
