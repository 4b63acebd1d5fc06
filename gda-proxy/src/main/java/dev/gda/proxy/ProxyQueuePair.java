package dev.gda.proxy;

import dev.gda.api.MessageHandler;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.base.AbstractQueuePair;
import dev.gda.api.failure.Failures;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.proxy.layout.RingLayout;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Collections;
import java.util.Objects;

/**
 * A queue pair whose requests are commands. It has a ring to itself, so a slow peer holds up nobody else, and a request's
 * number gives its slot: a slot is reused only after its command has completed.
 */
final class ProxyQueuePair extends AbstractQueuePair {
    private static final int CLAIMED_TOGETHER = 16;

    final WrappingDevice device;
    final Link link;
    private final ProxyThread thread;
    private final Ring ring;
    private final Drain drain;
    private final Lane lane;
    private final int receiveDepth;

    // Copies, so that a put reads no line that lies beside the proxy thread's own objects.
    private final Sleep sleep;
    private final long firstSlot;
    private final int slots;

    private volatile boolean connected;

    ProxyQueuePair(WrappingDevice device, QueuePairOptions options, Link link) {
        super(device, options);
        this.device = device;
        this.link = link;
        this.thread = device.thread;
        this.receiveDepth = options.receiveDepth();
        this.slots = Integer.highestOneBit(requestsInFlight(options) + CLAIMED_TOGETHER - 1) * 2;
        this.ring = new Ring(Arena.ofAuto().allocate(Ring.bytes(slots, 1, 0), RingLayout.COMMAND_BYTES), slots, 1, 0);
        this.sleep = thread.sleep;
        this.firstSlot = ring.firstSlot;
        this.drain = new Drain(ring, Collections.singletonList(link), thread.tally, true);
        this.lane = Objects.requireNonNull(drain.lane(0));
    }

    boolean isConnected() {
        return connected;
    }

    @Override
    protected void describe(WireWriter out) {
        out.putInt(receiveDepth).putBytes(link.target.endpoint());
    }

    @Override
    protected void connectTo(WireReader in) {
        int peerReceiveDepth = in.getInt(1, QueuePairOptions.MAX_DEPTH);
        link.target.connect(in.getBytes());
        link.bounds = this;
        if (device.emulatesAtomics()) {
            link.emulation =
                    new Emulation(link, device.targets, peerInstance(), receiveDepth, peerReceiveDepth, thread.tally);
            thread.add(link);
        }
        thread.add(drain);
        connected = true;
    }

    @Override
    @SuppressWarnings("RedundantOverride") // see the overridden method
    public void putLong(long value, long remoteAddress, int remoteKey, int options) {
        super.putLong(value, remoteAddress, remoteKey, options);
    }

    @Override
    protected void writePut(long localAddress, int localKey, long remoteAddress, int remoteKey, long bytes, int flags) {
        ring.writeTransfer(
                write(header(RingLayout.PUT, flags), remoteAddress, remoteKey, localKey), localAddress, bytes);
    }

    @Override
    protected void writeInline(
            MemorySegment source, long offset, long remoteAddress, int remoteKey, int bytes, int flags) {
        long header = header(RingLayout.PUT_INLINE, flags) | RingLayout.inline(bytes);
        ring.writeInline(write(header, remoteAddress, remoteKey, 0), source, offset, bytes);
    }

    @Override
    protected void writeLong(long value, long remoteAddress, int remoteKey, int flags) {
        if ((written() & (CLAIMED_TOGETHER - 1)) == 0) {
            claimSlots();
        }
        long slot = Slots.of(firstSlot, slots, written() + 1);
        Slots.set(slot, RingLayout.HEADER, header(RingLayout.PUT_INLINE, flags) | RingLayout.inline(Long.BYTES));
        Slots.set(slot, RingLayout.REMOTE_ADDRESS, remoteAddress);
        Slots.set(slot, RingLayout.REMOTE_KEY, Integer.toUnsignedLong(remoteKey));
        Slots.set(slot, RingLayout.INLINE, value);
    }

    @Override
    protected void writeGet(long localAddress, int localKey, long remoteAddress, int remoteKey, long bytes, int flags) {
        ring.writeTransfer(
                write(header(RingLayout.GET, flags), remoteAddress, remoteKey, localKey), localAddress, bytes);
    }

    @Override
    protected void writeFetchAdd(
            long localAddress, int localKey, long remoteAddress, int remoteKey, long value, int flags) {
        long slot = write(atomicHeader(RingLayout.ADD, flags), remoteAddress, remoteKey, localKey);
        ring.writeAtomic(slot, localAddress, 0, value);
    }

    @Override
    protected void writeCompareSwap(
            long localAddress, int localKey, long remoteAddress, int remoteKey, long expected, long value, int flags) {
        long slot = write(atomicHeader(RingLayout.COMPARE_SWAP, flags), remoteAddress, remoteKey, localKey);
        ring.writeAtomic(slot, localAddress, expected, value);
    }

    @Override
    protected void writeSend(int immediate, MemorySegment payload, long offset, int bytes, int flags) {
        long header = header(RingLayout.SEND, flags) | RingLayout.inline(bytes);
        ring.writeInline(write(header, 0, immediate, 0), payload, offset, bytes);
    }

    @Override
    protected void writeMarker() {
        write(header(RingLayout.NOP, 0), 0, 0, 0);
    }

    @Override
    protected void ring() {
        // Pairs with the acquire fence in Drain.countReady. Without it the proxy could see a new number beside the
        // fields of the previous lap.
        VarHandle.releaseFence();
        long last = written();
        if (last - rung() > 1) {
            publishUpTo(last - 1);
        }
        Slots.set(Slots.of(firstSlot, slots, last), RingLayout.SEQUENCE, last);
        // Keeps the compiler from holding those plain stores back.
        VarHandle.releaseFence();
        sleep.wake();
    }

    @Override
    protected void reap() {
        // The failure is read first: once it is there, the completed word is final.
        Lane.Failure failure = lane.failure();
        retire(ring.acquire(RingLayout.state(0) + RingLayout.STATE_COMPLETED));
        if (failure != null) {
            abort(Link.asFailure(failure.cause()));
        }
    }

    @Override
    protected int deliverMessages(int limit, MessageHandler handler) {
        Emulation emulation = link.emulation;
        if (emulation == null) {
            return link.target.receive(limit, handler);
        }
        RuntimeException failure = link.failure();
        int delivered = emulation.inbox.deliver(limit, handler);
        if (delivered == 0 && failure != null) {
            throw Failures.here(failure);
        }
        thread.wake();
        return delivered;
    }

    @Override
    protected void ending(RuntimeException cause) {
        if (link.emulation != null) {
            thread.awaitPass(); // whoever closes on seeing a signal must not cut off the reply to it
        }
        link.fail(cause);
    }

    @Override
    protected void halt() {
        thread.awaitPass();
    }

    @Override
    protected void release() {
        thread.remove(drain);
        thread.remove(link);
        thread.awaitPass();
        device.forgetQueuePair(this);
        if (link.emulation != null) {
            device.targets.letGo(peerInstance());
        }
        link.close();
    }

    /**
     * Takes the next slots' cache lines from the proxy's core. Stores that miss overlap only if no store that hits lies
     * between them, and every post also stores to this object. The ring is so long that these slots are free.
     */
    private void claimSlots() {
        long first = Slots.of(firstSlot, slots, written() + 1);
        for (int index = 0; index < CLAIMED_TOGETHER; index++) {
            Slots.set(Slots.of(first, CLAIMED_TOGETHER, index + 1), RingLayout.HEADER, 0);
        }
    }

    private void publishUpTo(long last) {
        for (long sequence = rung() + 1; sequence <= last; sequence++) {
            Slots.set(Slots.of(firstSlot, slots, sequence), RingLayout.SEQUENCE, sequence);
        }
    }

    private long write(long header, long remoteAddress, int remoteKey, int localKey) {
        return ring.write(written() + 1, header, remoteAddress, remoteKey, localKey);
    }

    private static long header(int operation, int flags) {
        int ringFlags =
                ((flags & FENCED) != 0 ? RingLayout.FENCE : 0) | ((flags & SIGNALLED) != 0 ? RingLayout.REPORT : 0);
        return RingLayout.header(operation, ringFlags, 0, RingLayout.NO_COUNTER);
    }

    private static long atomicHeader(int operation, int flags) {
        int fetch = (flags & RESULT_UNUSED) == 0 ? RingLayout.FETCH_REQUIRED : 0;
        return header(operation, flags) | RingLayout.header(0, fetch, 0, RingLayout.NO_COUNTER);
    }
}
