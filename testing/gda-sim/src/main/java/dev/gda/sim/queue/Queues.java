package dev.gda.sim.queue;

import dev.gda.api.GpuMemory;
import dev.gda.api.Status;
import dev.gda.api.spi.GpuCopier;
import dev.gda.ring.Ring;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.function.Function;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/**
 * The NIC's view of one queue pair's four rings. This class counts and checks what is common; a family adds its
 * formats. Positions are never wrapped. For one thread at a time.
 */
public abstract class Queues {
    final QueueConfig config;
    final RingMemory send;
    final RingMemory receive;
    final CompletionRing sendCompletions;
    final CompletionRing receiveCompletions;

    // Send positions: reported <= fetched <= announced. Software may reuse an entry only once it has been reported.
    private long announced;
    private long fetched;
    private long reported;
    private long requests;
    private boolean unreadable;
    private long receivesAnnounced;
    private long receivesDone;

    Queues(
            QueueConfig config,
            RingMemory send,
            RingMemory receive,
            CompletionRing sendCompletions,
            CompletionRing receiveCompletions) {
        this.config = config;
        this.send = send;
        this.receive = receive;
        this.sendCompletions = sendCompletions;
        this.receiveCompletions = receiveCompletions;
        announced = send.start;
        fetched = send.start;
        reported = send.start;
        requests = send.start;
        receivesAnnounced = receive.start;
        receivesDone = receive.start;
    }

    /** Returns the ring as software sees it. */
    abstract Ring share(RingMemory ring);

    /** Returns how many send entries may be in use at once. */
    abstract int sendCapacity();

    /** Returns how far beyond {@code known} software says it has come in a ring: produced, or for CQEs, read. */
    abstract long progress(RingMemory ring, long known) throws Fault;

    /** Fills in the WQE that starts at its position, and of which {@code available} entries are announced. */
    abstract void decode(Wqe request, long available) throws Fault;

    abstract Sge decodeReceive(long position) throws Fault;

    /** Writes what the family reports for a signalled or failed WQE, which for a flushed one may be nothing. */
    abstract void report(Wqe request, @Nullable Status error, boolean first);

    abstract ByteBuffer encodeReceive(long position, long length, int immediate, @Nullable Status error);

    /** Moves the send ring, with room for the table behind it, and its completions. Call it before sharing them. */
    public final void moveToGpu(LongFunction<GpuMemory> allocator, Function<GpuMemory, GpuCopier.Window> open) {
        GpuMemory requests = allocator.apply(send.entries.byteSize() + table().byteSize());
        send.moveTo(open.apply(requests), requests.address());
        GpuMemory completions = allocator.apply(sendCompletions.memory.entries.byteSize());
        sendCompletions.memory.moveTo(open.apply(completions), completions.address());
    }

    public final Ring send() {
        return share(send);
    }

    public final Ring receive() {
        return share(receive);
    }

    public final Ring sendCompletions() {
        return share(sendCompletions.memory);
    }

    public final Ring receiveCompletions() {
        return share(receiveCompletions.memory);
    }

    public MemorySegment table() {
        return MemorySegment.NULL;
    }

    public int pathMtu() {
        return 0;
    }

    public int firstPsn() {
        return 0;
    }

    /** Returns the next WQE that a doorbell has announced. After a malformed one, which has a fault, none follows. */
    public final @Nullable Wqe fetch() {
        if (unreadable) {
            return null;
        }
        Wqe request = null;
        try {
            if (fetched == announced && !readSendDoorbell()) {
                return null;
            }
            request = new Wqe(requests++, fetched);
            decode(request, announced - fetched);
            checkLengths(request);
            fetched += request.entries;
        } catch (Fault fault) {
            unreadable = true;
            request = request == null ? new Wqe(requests++, fetched) : request;
            request.fault = fault;
        }
        return request;
    }

    /**
     * Notes that the oldest WQE has succeeded, and reports it if it is signalled.
     *
     * @throws Fault if the completion queue cannot take the report; then {@link #fail} the WQE
     */
    public final void succeed(Wqe request) throws Fault {
        if (request.signalled) {
            requireRoom(sendCompletions);
            reported = request.position + request.entries;
            report(request, null, true);
        }
    }

    /** Reports that the oldest WQE has failed; {@code first} tells that none failed before it. */
    public final void fail(Wqe request, Status error, boolean first) {
        reported = request.position + request.entries;
        report(request, error, first);
    }

    /** Returns the oldest posted receive, which stays the oldest until it is finished. */
    public final @Nullable Sge peekReceive() throws Fault {
        if (!hasReceive()) {
            return null;
        }
        requireRoom(receiveCompletions);
        return decodeReceive(receivesDone);
    }

    public final void finishReceive(long length, int immediate, @Nullable Status error) {
        receiveCompletions.write(encodeReceive(receivesDone++, length, immediate, error));
    }

    /** Ends the receives that are posted, as a failed queue pair does. */
    public final void flushReceives() {
        try {
            while (hasReceive()) {
                requireRoom(receiveCompletions);
                finishReceive(0, 0, Status.FLUSHED);
            }
        } catch (Fault alreadyFailed) {
            // The first error has been reported, and this ring can take no more.
        }
    }

    static void requireAnnounced(Wqe request, long available) throws Fault {
        if (request.entries > available) {
            throw Fault.malformed("the doorbell ends inside a request: it announces " + available + " of its "
                    + request.entries + " entries");
        }
    }

    static byte[] bytes(ByteBuffer entry, int offset, long length) throws Fault {
        if (length > entry.limit() - offset) {
            throw Fault.malformed(length + " inline bytes do not fit in a request of " + entry.limit() + " bytes");
        }
        byte[] bytes = new byte[(int) length];
        entry.get(offset, bytes);
        return bytes;
    }

    static int u8(ByteBuffer entry, int offset) {
        return Byte.toUnsignedInt(entry.get(offset));
    }

    static long u32(ByteBuffer entry, int offset) {
        return Integer.toUnsignedLong(entry.getInt(offset));
    }

    static Fault unknownOpcode(int opcode) {
        return Fault.malformed("the opcode " + Fault.hex(opcode)
                + " is none of write, read, fetch-add, compare-swap and send with immediate");
    }

    private boolean readSendDoorbell() throws Fault {
        long more = progress(send, announced);
        if (announced + more - reported > sendCapacity()) {
            throw Fault.malformed("the send ring has overrun, or the doorbell's index or epoch is wrong: it announces "
                    + more + " entries beyond " + (announced - reported) + " in use, and " + sendCapacity() + " fit");
        }
        announced += more;
        return more > 0;
    }

    private boolean hasReceive() throws Fault {
        if (receivesAnnounced <= receivesDone) {
            long more = progress(receive, receivesAnnounced);
            if (more > receive.depth) {
                throw Fault.malformed(
                        "the receive ring has overrun, or its index or epoch is wrong: software announces " + more
                                + " entries, and " + receive.depth + " fit");
            }
            receivesAnnounced += more;
        }
        return receivesAnnounced > receivesDone;
    }

    private void requireRoom(CompletionRing ring) throws Fault {
        if (!ring.isCollapsed()) {
            ring.release(progress(ring.memory, ring.consumed()));
            ring.requireRoom();
        }
    }

    private void checkLengths(Wqe request) throws Fault {
        if (request.inline != null && request.kind.fetches()) {
            throw Fault.malformed("a read or an atomic cannot be inline");
        }
        if (request.kind.isAtomic()) {
            Fault.expect(request.length, Long.BYTES, "the length of an atomic's result");
        }
        long limit = request.inline == null
                ? config.largestMessage()
                : config.sizes().inlineBytes();
        if (request.length > limit) {
            throw new Fault(
                    Status.LOCAL_LENGTH,
                    request.length + " bytes are more than the " + (request.inline == null ? "message" : "inline")
                            + " limit of " + limit);
        }
    }

    /** See {@link dev.gda.ring.Rings#properties()}. */
    public Map<String, Long> properties() {
        return Map.of();
    }
}
