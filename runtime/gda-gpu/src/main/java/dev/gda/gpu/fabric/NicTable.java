package dev.gda.gpu.fabric;

import dev.gda.api.QueuePairOptions;
import dev.gda.api.base.SendQueue;
import dev.gda.ring.Ring;
import dev.gda.ring.RingQueuePair;
import dev.gda.ring.Rings;

/** Gives a direct provider's send side to kernels, as a {@code gda::Nic} of nic_queue.h. */
final class NicTable {
    private static final int MUTABLE_WORDS = 3;

    private NicTable() {}

    /** Returns its address. From now on the host cannot post on the queue pair. */
    static long upload(
            Holdings holdings, RingQueuePair queuePair, QueuePairOptions options, long discard, int discardKey) {
        Rings rings = queuePair.surrenderSendSide();
        Words nic = new Words().add(QueuePairs.kindOf(queuePair));
        addRing(holdings, nic, rings.send());
        addRing(holdings, nic, rings.sendCompletions());
        // As in the bnxt provider: a power of two that divides both periods that drivers give the NIC's counter.
        int common = Integer.highestOneBit(SendQueue.requestsInFlight(options)) * 2;
        int depth = rings.send().depth();
        nic.add(queuePair.capabilities().largestMessage())
                .place(discard, discardKey)
                .add(holdings.allocate((long) options.depth() * Long.BYTES).address())
                .add(rings.firmwareVersion())
                .add(
                        holdings.pin(rings.retransmitTable()),
                        rings.retransmitTable().byteSize() / Long.BYTES)
                .add(rings.requestsBefore(), depth % common == 0 ? common : depth)
                .add(rings.pathMtu(), Integer.toUnsignedLong(rings.firstPsn()))
                .add(new long[MUTABLE_WORDS]);
        return holdings.upload(nic);
    }

    private static void addRing(Holdings holdings, Words nic, Ring ring) {
        nic.add(holdings.pin(ring.entries()), ring.depth(), ring.stride(), Integer.toUnsignedLong(ring.id()))
                .add(holdings.pin(ring.doorbell()), holdings.pin(ring.record()), ring.start());
    }
}
