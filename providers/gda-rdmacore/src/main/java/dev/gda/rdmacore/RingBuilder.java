package dev.gda.rdmacore;

import dev.gda.api.GdaException;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Arenas;
import dev.gda.api.os.Libc;
import dev.gda.ring.Ring;
import dev.gda.ring.Rings;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.function.LongConsumer;

/**
 * Collects the native objects behind one direct queue pair while its family makes them. They are freed in reverse
 * order, with the rings or when a step fails. For one thread, until it returns the rings.
 */
public final class RingBuilder {
    /** Room for any vendor's struct, should it grow. */
    public static final int STRUCT_BYTES = 256;

    private static final int READ_WRITE = 3;
    private static final int PRIVATE_ANONYMOUS = 0x22;

    private final RdmaContext context;
    private final Arena scratch;
    private final Arena views = Arena.ofShared();
    private final ResourceStack resources = new ResourceStack();

    RingBuilder(RdmaContext context, Arena scratch) {
        this.context = context;
        this.scratch = scratch;
    }

    /** Checks the status of a vendor's call that tells of, or sets up, something that exists. */
    public static void require(RdmaLibrary.Result result, String action) {
        if (result.status() != 0) {
            throw new GdaException("Cannot " + action + ": " + Libc.describe(result.status())
                    + ". Check that the vendor's library matches the kernel's driver, or use the verbs provider.");
        }
    }

    /** Returns a zeroed struct for a call's arguments, which lasts until the rings are made. */
    public MemorySegment struct() {
        return scratch.allocate(STRUCT_BYTES, Long.BYTES);
    }

    /** Returns {@code object}, which is destroyed before all that were added earlier. */
    public long add(long object, LongConsumer destroy) {
        return resources.add(object, destroy::accept);
    }

    /** Returns an ordinary {@code ibv_cq}. */
    public long completionQueue(int entries) {
        return add(context.createCompletionQueue(entries), context::destroyCompletionQueue);
    }

    /**
     * Returns a domain that has the device's keys, and whose one queue pair shares no doorbell register: a parent domain
     * with a thread domain of its own.
     */
    public long domainWithOwnDoorbell() {
        long verbs = context.context();
        long thread = add(
                ownDoorbell(ExtendedCall.ALLOC_TD.call(verbs, verbs, struct().address())),
                domain -> context.destroyed(ExtendedCall.DEALLOC_TD.call(verbs, domain), "a thread domain"));
        MemorySegment attributes = struct();
        Ibv.ParentDomainInitAttr.PD.set(attributes, context.domain());
        Ibv.ParentDomainInitAttr.TD.set(attributes, thread);
        return add(
                ownDoorbell(ExtendedCall.ALLOC_PARENT_DOMAIN.call(verbs, verbs, attributes.address())),
                domain -> context.destroyed(context.library().call("ibv_dealloc_pd", domain), "a parent domain"));
    }

    /** Returns what a call made to give a queue pair a doorbell register of its own, or explains why it is null. */
    public long ownDoorbell(RdmaLibrary.Result result) {
        if (result.value() == 0) {
            throw new GdaException("Cannot get another doorbell register of " + context.name() + " for kernels: "
                    + Libc.describe(result.errno()) + ". Use fewer GPU contexts, or set GDA_GPU_POSTING=proxy.");
        }
        return result.value();
    }

    /** Returns zeroed pages. They are not from the heap, where a NIC that failed to let go could corrupt others' data. */
    public long allocate(long bytes) {
        long address = Libc.callLong("mmap", 0, bytes, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
        if (address < 0) {
            throw new GdaException("Cannot map " + bytes + " bytes for a queue: " + Libc.describe(address)
                    + ". Use fewer or shallower queues, or raise 'ulimit -v' or vm.max_map_count.");
        }
        return add(address, pages -> Libc.call("munmap", pages, bytes));
    }

    /** Returns a ring, a record or a register as a segment that ends before the memory does. */
    public MemorySegment view(long address, long bytes) {
        if (address == 0 || bytes <= 0) {
            throw new GdaException("The vendor's library does not reveal a queue's memory or doorbell."
                    + " Check that it matches the kernel's driver, or use the verbs provider.");
        }
        return Libc.memoryAt(address, bytes, views);
    }

    /** Returns the rings, which own all that was added. The arguments are as in {@link Rings}. */
    public Rings build(
            RcConnection connection,
            Ring send,
            Ring sendCompletions,
            Ring receive,
            Ring receiveCompletions,
            MemorySegment table,
            Map<String, Long> properties) {
        return new VendorRings(
                connection, send, sendCompletions, receive, receiveCompletions, table, properties, this::free);
    }

    void free() {
        Arenas.close(views);
        resources.close();
    }
}
