package dev.gda.rdmacore;

import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Arenas;
import dev.gda.api.os.Libc;
import dev.gda.ring.Ring;
import dev.gda.ring.Rings;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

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
    private @Nullable GpuRingAllocator gpuRings;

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

    /** Returns a struct that a library owns, for as long as that keeps it. */
    public static MemorySegment structAt(long address, long bytes) {
        return Libc.memoryAt(address, bytes);
    }

    /** Returns the arena of {@link #struct}. */
    public Arena scratch() {
        return scratch;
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

    /** Returns an {@code ibv_cq} whose ring comes from a domain of {@link #domainWithGpuRings}. */
    public long completionQueue(int entries, long parentDomain) {
        long verbs = context.context();
        RdmaLibrary.Result made = ExtendedCall.CREATE_CQ_EX.call(
                verbs, verbs, completionAttributes(entries, parentDomain).address());
        return add(
                context.created(made, "a completion queue in GPU memory (which takes a peer-memory module)"),
                context::destroyCompletionQueue);
    }

    /** Returns an {@code ibv_cq_init_attr_ex}. A parent domain of 0 is none. */
    public MemorySegment completionAttributes(int entries, long parentDomain) {
        MemorySegment attributes = struct();
        Ibv.CqInitAttrEx.CQE.set(attributes, entries);
        Ibv.CqInitAttrEx.COMP_MASK.set(attributes, parentDomain == 0 ? 0 : Ibv.CQ_INIT_ATTR_MASK_PD);
        Ibv.CqInitAttrEx.PARENT_DOMAIN.set(attributes, parentDomain);
        return attributes;
    }

    /** Returns a domain that has the device's keys, and whose queue pair gets a {@link #doorbell}, by a thread domain. */
    public long domainWithOwnDoorbell() {
        long verbs = context.context();
        MemorySegment attributes = struct();
        Ibv.ParentDomainInitAttr.TD.set(
                attributes,
                doorbell(
                        "thread domain",
                        () -> ExtendedCall.ALLOC_TD.call(verbs, verbs, struct().address()),
                        domain -> context.destroyed(ExtendedCall.DEALLOC_TD.call(verbs, domain), "a thread domain")));
        return parentDomain(attributes);
    }

    /** Returns a domain that has the device's keys, and whose queues the library puts in memory from {@code source}. */
    @SuppressWarnings("MustBeClosedChecker") // it closes with the rings
    public long domainWithGpuRings(LongFunction<GpuMemory> source) {
        MemorySegment attributes = struct();
        gpuRings = new GpuRingAllocator(source);
        gpuRings.install(attributes, resources.add(Arena.ofShared(), Arenas::close));
        return parentDomain(attributes);
    }

    /** Returns whether the library has put the ring at this address in the memory of {@link #domainWithGpuRings}. */
    public boolean isOnGpu(long ring) {
        return gpuRings != null && gpuRings.gave(ring);
    }

    /**
     * Returns the handle of a doorbell register for kernels: a new one, or if the NIC has no more, one that other kernels'
     * queue pairs have. {@code kind} names the sort of handle.
     */
    public long doorbell(String kind, Supplier<RdmaLibrary.Result> make, LongConsumer free) {
        return context.doorbells.take(kind, make, free, resources);
    }

    /** Returns zeroed pages as a segment, such as one that gives the shape of a ring in GPU memory. */
    public MemorySegment shape(long bytes) {
        return view(allocate(bytes), bytes);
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

    private long parentDomain(MemorySegment attributes) {
        long verbs = context.context();
        Ibv.ParentDomainInitAttr.PD.set(attributes, context.domain());
        return add(
                context.created(
                        ExtendedCall.ALLOC_PARENT_DOMAIN.call(verbs, verbs, attributes.address()), "a parent domain"),
                domain -> context.destroyed(context.library().call("ibv_dealloc_pd", domain), "a parent domain"));
    }

    void free() {
        Arenas.close(views);
        resources.close();
    }
}
