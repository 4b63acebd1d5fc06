package dev.gda.ionic;

import static dev.gda.ring.Fields.BE64;
import static dev.gda.ring.Fields.LE64;
import static dev.gda.ring.Fields.pair;

import dev.gda.api.Status;
import dev.gda.ring.Cursor;
import dev.gda.ring.ReceiveCqe;
import dev.gda.ring.ReceiveQueue;
import dev.gda.ring.Rings;
import java.lang.foreign.MemorySegment;

/** A Pollara receive ring. Its slots start like a send's, but have no colour. */
final class IonicReceives implements ReceiveQueue {
    private final MemorySegment entries;
    private final int number;
    private final Cursor producer;
    private final IonicDoorbell doorbell;
    private final IonicCompletions completions;

    IonicReceives(Rings rings) {
        entries = rings.receive().entries();
        number = rings.receive().id();
        producer = new Cursor(rings.receive());
        doorbell = new IonicDoorbell(rings.receive());
        completions = new IonicCompletions(rings.receiveCompletions());
    }

    @Override
    public void post(long address, int key, int bytes) {
        long at = producer.offset();
        entries.set(LE64, at + IonicWqe.INDEX, producer.slot());
        entries.set(BE64, at + IonicWqe.HEADER, pair(IonicWqe.ONE_SCATTER_ENTRY, bytes));
        entries.set(BE64, at + IonicWqe.REMOTE_ADDRESS, 0);
        entries.set(BE64, at + IonicWqe.KEY_AND_LENGTH, 0);
        IonicWqe.scatterEntry(entries, at + IonicWqe.DATA, address, key, bytes);
        producer.advance();
    }

    @Override
    public boolean poll(ReceiveCqe cqe) {
        if (!completions.ready()) {
            return false;
        }
        if (completions.type() != IonicCompletions.RECEIVE || completions.queuePair() != number) {
            cqe.fail(Status.GENERAL, "the NIC wrote a completion that fits no posted receive: " + completions);
        } else if (completions.isError()) {
            cqe.fail(IonicCompletions.statusOf(completions.code()), IonicCompletions.describe(completions.code()));
        } else {
            cqe.succeed(completions.immediate(), completions.code(), completions.cameFromWrite());
        }
        completions.advance();
        return true;
    }

    @Override
    public void ringDoorbell() {
        completions.acknowledge();
        doorbell.ring(producer.slot());
    }
}
