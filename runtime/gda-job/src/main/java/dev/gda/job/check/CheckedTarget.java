package dev.gda.job.check;

import dev.gda.api.wire.WireReader;
import dev.gda.job.check.CheckLinks.Message;
import dev.gda.job.check.MemoryAccess.Channel;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** This rank as the target of operations, its own included. Thread-safe. */
final class CheckedTarget implements Deliveries.Listener {
    /** The answer to {@link CheckLinks.Request#LANDED} if all have. */
    static final int ALL_LANDED = -1;

    private static final byte[] NO_DATA = {};

    private record PutName(int rank, long time) {}

    private final CheckLinks links;
    private final int limit;
    private final ShadowMemory shadow;
    private final Deliveries deliveries;
    private final DeferredQuiets quiets;
    private final Map<Integer, CheckedMemory> byNumber = new HashMap<>();
    private final TreeMap<Long, CheckedMemory> byAddress = new TreeMap<>();
    private final Map<Channel, Order> orders = new HashMap<>();
    private final SequencedMap<PutName, MemoryAccess> lent = new LinkedHashMap<>();
    private final BitSet reported = new BitSet();

    CheckedTarget(CheckLinks links, int ranks, int limit, long holdNanos) {
        this.links = links;
        this.limit = limit;
        this.shadow = new ShadowMemory(ranks, limit);
        this.deliveries = new Deliveries(shadow, holdNanos, this);
        this.quiets = new DeferredQuiets(links, deliveries);
    }

    synchronized void add(int number, CheckedMemory memory) {
        byNumber.put(number, memory);
        if (memory.segment.byteSize() > 0) {
            byAddress.putIfAbsent(memory.segment.address(), memory);
        }
    }

    synchronized void remove(int number) {
        CheckedMemory memory = byNumber.remove(number);
        if (memory != null) {
            byAddress.remove(memory.segment.address(), memory);
            for (MemoryAccess access : shadow.accessesTo(memory)) {
                deliveries.drop(access);
                shadow.remove(access);
            }
        }
    }

    /** Takes any message but {@link CheckLinks.Request#ARRIVE}. */
    synchronized void receive(Message message) {
        if (message.request() == CheckLinks.Request.PING) {
            links.answer(message, 0, CheckLinks.NOTHING_LEARNT);
            return;
        }
        Channel channel = new Channel(message.sent().rank, message.in().getInt());
        switch (message.request()) {
            case ACCESS -> access(message, channel);
            case COMPLETE -> complete(message, channel);
            case RING -> deliveries.ring(channel);
            case CLOSE -> orders.remove(channel);
            default -> links.answer(message, firstNotLanded(message), CheckLinks.NOTHING_LEARNT);
        }
    }

    /** Compares the local side of an operation, if it lies in checked memory, with what others do there. */
    synchronized void accessLocally(CallSite site, MemorySegment local, long offset, long bytes, AccessKind kind) {
        long start = local.address() + offset;
        Map.Entry<Long, CheckedMemory> below = local.isNative() ? byAddress.floorEntry(start) : null;
        if (below != null
                && start + bytes <= below.getKey() + below.getValue().segment.byteSize()) {
            int flags = AccessMessage.LOCAL | AccessMessage.BLOCKING;
            MemoryAccess access = new MemoryAccess(
                    new AccessMessage(kind, flags, 0, start - below.getKey(), bytes),
                    new Channel(links.rank, -1),
                    site,
                    links.clock.tick(),
                    below.getValue());
            access.completion.witness(access.issued);
            record(access);
            shadow.settle(access);
        }
    }

    /** This rank has looked at one of its words. See {@link Deliveries#poll}. */
    synchronized boolean poll(long address, int bytes, boolean waiting) {
        boolean coming = deliveries.poll(address, address + bytes, links.rank, waiting);
        if (coming) {
            quiets.notIdle();
        }
        return coming;
    }

    /** This rank has read one of its words. */
    synchronized void observe(long address, long bytes) {
        links.clock.learn(shadow.observe(address, address + bytes, links.clock.tick()));
    }

    synchronized void idle() {
        quiets.idle();
    }

    /** {@code entry} is a time of this rank's that the other members know once they have passed the collective. */
    synchronized void enterCollective(long entry) {
        quiets.enterCollective(entry);
    }

    synchronized void leaveCollective(long entry) {
        quiets.leaveCollective(entry);
    }

    /** A quiet of this rank's has ended. See {@link DeferredQuiets#ownQuietEnded}. */
    synchronized void quietEnded(boolean expired) {
        quiets.ownQuietEnded(expired);
    }

    /** Lets time pass, lands what is due, and returns whether anything is still held. */
    synchronized boolean advance(long nanos) {
        // A rank that waits in the library is hardly polling with plain loads, but another of its threads may be.
        deliveries.advance(quiets.isBlocked() ? nanos / 4 : nanos);
        deliveries.expire();
        quiets.serve();
        return !deliveries.isEmpty();
    }

    private void access(Message message, Channel channel) {
        WireReader in = message.in();
        CallSite site = links.readSite(message);
        long epoch = in.getLong();
        AccessMessage what = AccessMessage.read(in);
        byte[] data = what.kind() == AccessKind.WRITE ? in.getBytes() : NO_DATA;
        CheckedMemory memory = byNumber.get(what.memory());
        long value = 0;
        long[] learnt = CheckLinks.NOTHING_LEARNT;
        // Otherwise a thread raced with the release of the memory, and its call throws or has no effect.
        if (memory != null) {
            MemoryAccess access = new MemoryAccess(what, channel, site, message.sent(), memory);
            value = begin(access, epoch, data);
            if (what.is(AccessMessage.BLOCKING) && what.kind().isOnWord()) {
                learnt = shadow.observe(access.start, access.end, access.issued);
            }
        }
        if (message.ticket() != CheckLinks.NO_ANSWER) {
            links.answer(message, value, learnt);
        }
    }

    /** Records an operation, and holds it or carries it out. Returns what a blocking one found in its word. */
    private long begin(MemoryAccess access, long epoch, byte[] data) {
        AccessMessage what = access.message;
        boolean blocking = what.is(AccessMessage.BLOCKING);
        if (blocking && what.kind().isOnWord()) {
            deliveries.landOwnAtomics(access);
            deliveries.poll(access.start, access.end, access.channel.rank(), false);
        }
        MemoryAccess after =
                orders.computeIfAbsent(access.channel, _ -> new Order()).place(access, epoch);
        record(access);
        if (what.kind().writes()) {
            deliveries.hold(access, new MemoryAccess.Held(data, after));
        }
        if (!what.is(AccessMessage.DEFERRED)) {
            deliveries.ring(access.channel);
        }
        if (what.is(AccessMessage.LENT)) {
            lent.put(new PutName(access.channel.rank(), access.issued.time), access);
            if (lent.size() > limit) {
                lent.pollFirstEntry();
            }
        }
        if (what.kind().writes()) {
            return blocking ? deliveries.land(access) : 0;
        }
        if (what.kind() == AccessKind.READ && blocking) {
            access.completion.witness(access.issued);
        }
        shadow.settle(access);
        return what.kind() == AccessKind.WORD_READ ? readWord(access) : 0;
    }

    private long readWord(MemoryAccess access) {
        deliveries.landFenced(access);
        access.witness(access.issued);
        try {
            return Deliveries.load(access.memory.segment, access.message.offset(), access.message.bytes());
        } catch (IllegalStateException freed) {
            return 0;
        }
    }

    private void record(MemoryAccess access) {
        for (MemoryAccess oldest; (oldest = shadow.surplus()) != null; shadow.forget(oldest)) {
            deliveries.land(oldest);
        }
        MemoryAccess rival = shadow.add(access);
        if (rival != null) {
            report(access, () -> RaceReport.of(rival, access, links.rank));
        }
    }

    private void complete(Message message, Channel channel) {
        boolean writesToo = message.in().getBoolean();
        boolean beforeBarrier = message.in().getBoolean();
        orders.computeIfAbsent(channel, _ -> new Order()).complete(message.sent(), writesToo);
        deliveries.ring(channel);
        if (writesToo) {
            quiets.add(message, channel, beforeBarrier);
        } else {
            links.answer(message, 0, CheckLinks.NOTHING_LEARNT);
        }
    }

    private int firstNotLanded(Message message) {
        List<@Nullable MemoryAccess> puts = new ArrayList<>();
        for (long time : Times.read(message.in())) {
            puts.add(lent.remove(new PutName(message.sent().rank, time)));
        }
        for (int i = 0; i < puts.size(); i++) {
            MemoryAccess put = puts.get(i);
            if (put != null && !put.isCompleteAt(message.sent())) {
                return i;
            }
        }
        return ALL_LANDED;
    }

    @Override
    public void polled(MemoryAccess write) {
        observe(write.start, write.end - write.start);
    }

    @Override
    public void memoryFreed(MemoryAccess write) {
        if (write.memory.callersOwn) {
            report(write, () -> RaceReport.ofFree(write, links.rank));
        }
    }

    @Override
    public void storedTo(MemoryAccess write, long address) {
        // Otherwise the store may be that of an operation, which a report has named.
        if (reported.isEmpty()) {
            report(write, () -> RaceReport.ofStore(write, address, links.rank));
        }
    }

    private void report(MemoryAccess access, Supplier<String> report) {
        int origin = access.channel.rank();
        if (!reported.get(origin)) {
            reported.set(origin);
            links.report(origin, report.get());
        }
    }

    /** The order among one channel's operations. */
    private final class Order {
        private long epoch;
        private Completion writes = new Completion();
        private Completion gets = new Completion();
        private @Nullable MemoryAccess last;

        /** Gives an operation its completions, and returns the put that it continues or vouches for. */
        @Nullable
        MemoryAccess place(MemoryAccess access, long itsEpoch) {
            if (itsEpoch > epoch) {
                Completion earlier = writes;
                writes = new Completion();
                shadow.imply(writes, earlier);
                epoch = itsEpoch;
            }
            AccessMessage what = access.message;
            access.epoch = epoch;
            access.shared = what.kind() != AccessKind.READ ? writes : what.is(AccessMessage.BLOCKING) ? null : gets;
            MemoryAccess put = what.is(AccessMessage.CONTINUES | AccessMessage.VOUCHES) ? last : null;
            if (put != null && what.is(AccessMessage.CONTINUES)) {
                access.completion = put.completion;
            } else if (put != null) {
                access.payload = put.completion;
            }
            last = access;
            return put;
        }

        void complete(Moment moment, boolean writesToo) {
            gets.witness(moment);
            gets = new Completion();
            if (writesToo) {
                writes.witness(moment);
                writes = new Completion();
            }
        }
    }
}
