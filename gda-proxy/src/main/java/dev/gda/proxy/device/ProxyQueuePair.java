package dev.gda.proxy.device;

import dev.gda.api.MessageHandler;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.proxy.atomics.AtomicEmulator;
import dev.gda.proxy.atomics.AtomicTargets;
import dev.gda.proxy.consumer.CommandFailure;
import dev.gda.proxy.consumer.CommandTracker;
import dev.gda.proxy.consumer.Destination;
import dev.gda.proxy.consumer.ProxyThread;
import dev.gda.proxy.consumer.RelayedQueuePair;
import dev.gda.proxy.consumer.RingConsumer;
import dev.gda.proxy.consumer.WakeFlag;
import dev.gda.proxy.layout.RingLayout;
import dev.gda.proxy.posting.BatchedQueuePair;
import dev.gda.proxy.ring.RingBuffer;
import dev.gda.proxy.ring.SlotWords;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Collections;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A queue pair whose requests are commands. It has a ring to itself, so a slow peer holds up nobody else, and a request's
 * number gives its slot: a slot is reused only after its command has completed.
 */
public final class ProxyQueuePair extends RelayedQueuePair {
    public final BatchedQueuePair link;

    private final @Nullable AtomicTargets targets;
    private final Consumer<QueuePair> onRelease;
    private final RingBuffer ring;

    private final int receiveDepth;

    // Copies, so that a put reads no line that lies beside the proxy thread's own objects.
    private final WakeFlag wakeFlag;
    private final long firstSlot;
    private final int slots;

    // Set by connect, before the volatile write.
    private @Nullable AtomicEmulator emulation;
    private @Nullable RingConsumer consumer;
    private @Nullable CommandTracker tracker;
    private volatile @Nullable Destination destination;

    /** {@code targets} is null unless atomics are emulated. */
    public ProxyQueuePair(
            AbstractDevice device,
            QueuePairOptions options,
            BatchedQueuePair link,
            ProxyThread thread,
            @Nullable AtomicTargets targets,
            Consumer<QueuePair> onRelease) {
        super(device, options, thread);
        this.link = link;
        this.targets = targets;
        this.onRelease = onRelease;
        this.receiveDepth = options.receiveDepth();
        this.slots = Integer.highestOneBit(requestsInFlight(options)) * 2;
        this.ring = new RingBuffer(
                Arena.ofAuto().allocate(RingBuffer.bytes(slots, 1, 0), RingLayout.COMMAND_BYTES), slots, 1, 0);
        this.wakeFlag = thread.wakeFlag;
        this.firstSlot = ring.firstSlot;
    }

    /** Returns what another ring of this proxy thread posts to, or null if this is not connected, or is another thread's. */
    public @Nullable Destination destinationFor(ProxyThread user) {
        return thread.equals(user) ? destination : null;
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
        if (targets != null) {
            emulation =
                    new AtomicEmulator(link, targets, peerInstance(), receiveDepth, peerReceiveDepth, thread.counts);
            thread.add(emulation);
        }
        Destination connected = new Destination(link, emulation);
        consumer = new RingConsumer(ring, Collections.singletonList(connected), thread.counts, true);
        tracker = consumer.tracker(0);
        thread.add(consumer);
        destination = connected;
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
        long slot = SlotWords.of(firstSlot, slots, written() + 1);
        SlotWords.set(slot, RingLayout.HEADER, header(RingLayout.PUT_INLINE, flags) | RingLayout.inline(Long.BYTES));
        SlotWords.set(slot, RingLayout.REMOTE_ADDRESS, remoteAddress);
        SlotWords.set(slot, RingLayout.REMOTE_KEY, Integer.toUnsignedLong(remoteKey));
        SlotWords.set(slot, RingLayout.INLINE, value);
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
        // Pairs with the acquire fence in RingConsumer.countReady. Without it the proxy could see a new number beside
        // the fields of the previous lap.
        VarHandle.releaseFence();
        long last = written();
        if (last - rung() > 1) {
            publishUpTo(last - 1);
        }
        SlotWords.set(SlotWords.of(firstSlot, slots, last), RingLayout.SEQUENCE, last);
        // Keeps the compiler from holding those plain stores back.
        VarHandle.releaseFence();
        wakeFlag.wake();
    }

    @Override
    protected void reap() {
        // The failure is read first: once it is there, the completed word is final.
        CommandFailure failure = tracker == null ? null : tracker.failure();
        retire(ring.acquire(RingLayout.state(0) + RingLayout.STATE_COMPLETED));
        if (failure != null) {
            abort(BatchedQueuePair.asFailure(failure.cause()));
        }
    }

    @Override
    protected int deliverMessages(int limit, MessageHandler handler) {
        return emulation == null ? link.target.receive(limit, handler) : deliverFrom(emulation.inbox, limit, handler);
    }

    @Override
    protected BatchedQueuePair link() {
        return link;
    }

    @Override
    protected void release() {
        if (consumer != null) {
            thread.remove(consumer);
        }
        if (emulation != null) {
            thread.remove(emulation);
        }
        thread.awaitPass();
        onRelease.accept(this);
        link.close();
    }

    private void publishUpTo(long last) {
        for (long sequence = rung() + 1; sequence <= last; sequence++) {
            SlotWords.set(SlotWords.of(firstSlot, slots, sequence), RingLayout.SEQUENCE, sequence);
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
