package dev.gda.bnxt;

import dev.gda.api.GpuMemory;
import dev.gda.api.Settings;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.bnxt.BnxtDv.CqInitAttr;
import dev.gda.bnxt.BnxtDv.Obj;
import dev.gda.bnxt.BnxtDv.QpInitAttr;
import dev.gda.bnxt.BnxtDv.UmemRegAttr;
import dev.gda.rdmacore.Ibv;
import dev.gda.rdmacore.RcConnection;
import dev.gda.rdmacore.RdmaContext;
import dev.gda.rdmacore.RdmaLibrary;
import dev.gda.rdmacore.RdmaPorts;
import dev.gda.rdmacore.RingBuilder;
import dev.gda.rdmacore.VendorSource;
import dev.gda.ring.Ring;
import dev.gda.ring.RingSizes;
import dev.gda.ring.Rings;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.LongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Real Thor2 NICs. This side allocates the rings, and Broadcom's library builds queues on them. */
final class BnxtSource extends VendorSource {
    private static final int PCI_VENDOR = 0x14e4;
    private static final Set<Integer> THOR2_FUNCTIONS = Set.of(0x1760, 0x1819, 0x181b);
    private static final String PREFIX = "bnxt_re_dv_";

    // A library without umem_reg has functions of the same names for other structs.
    private static final List<String> FUNCTIONS = Stream.of(
                    "umem_reg",
                    "umem_dereg",
                    "create_cq",
                    "destroy_cq",
                    "create_qp",
                    "destroy_qp",
                    "modify_qp",
                    "init_obj",
                    "get_default_db_region")
            .map(PREFIX::concat)
            .toList();

    /** Every ring is then a whole number of pages, and a multiple of 256 slots. */
    private static final int FEWEST_ENTRIES = 256;

    BnxtSource() {
        super(MethodHandles.lookup(), new BnxtFormat());
    }

    @Override
    protected RdmaLibrary select(RdmaPorts ports, Settings settings) {
        ports.keep(family(), "bnxt_re", PCI_VENDOR);
        return load(
                settings,
                List.of(
                        "libbnxt_re.so",
                        "/usr/local/lib/libbnxt_re.so",
                        "libbnxt_re-rdmav59.so",
                        "libbnxt_re-rdmav34.so"),
                FUNCTIONS,
                "Stock rdma-core will not do: install Broadcom's own libbnxt_re, with its kernel driver");
    }

    @Override
    protected RingMaker prepare(RdmaContext context, RdmaLibrary vendor, Settings settings) {
        // Older chips keep another table for retransmission. No self-test would show that, only a lost packet.
        if (!THOR2_FUNCTIONS.contains(context.nic().partId())) {
            throw new ProviderUnavailableException(
                    "%s is chip 0x%04x, and only Thor2 can be driven directly."
                            .formatted(context.name(), context.nic().partId()),
                    "Use the verbs provider, which auto then chooses.");
        }
        // The library casts the context to its own type unchecked, and a host often has the stock driver as well.
        String driver = context.driverFile();
        String direct = vendor.fileOf(PREFIX + "umem_reg");
        if (!driver.equals(direct)) {
            throw new ProviderUnavailableException(
                    "libibverbs drives " + context.name() + " with " + driver + ", so " + direct + " cannot use it.",
                    "Remove the stock driver, or if the first is Broadcom's too, give its path in GDA_BNXT_LIBRARY."
                            + " Until then auto uses verbs.");
        }
        return (sizes, builder) -> new Maker(context, vendor, builder).make(sizes);
    }

    /** Returns a power of two above {@code most}. */
    private static int entriesFor(int most) {
        return Math.max(FEWEST_ENTRIES, Integer.highestOneBit(most) * 2);
    }

    /** A ring's memory, its address if it lies on a GPU instead, and the handle under which the NIC knows it. */
    private record Buffer(MemorySegment memory, long gpuAddress, long handle) {
        Ring ring(long bytes, int stride, int id, MemorySegment doorbell) {
            return new Ring(memory.asSlice(0, bytes), stride, id, doorbell, MemorySegment.NULL, 0, gpuAddress);
        }
    }

    private record Completions(long queue, Ring ring) {}

    private record Maker(RdmaContext context, RdmaLibrary vendor, RingBuilder builder) {
        Rings make(RingSizes sizes) {
            long region = sizes.forKernels() ? ownDoorbellRegion() : defaultDoorbellRegion();
            MemorySegment doorbell = builder.view(BnxtDv.DbRegionAttr.DBR.read(region), Long.BYTES);
            Completions sendCompletions = completions(entriesFor(sizes.requests()), doorbell, sizes.gpuRings());
            Completions receiveCompletions = completions(entriesFor(sizes.receives()), doorbell, null);

            int slotsEach = BnxtQueuePair.slotsOfInline(sizes.inlineBytes());
            int requests = entriesFor(Math.ceilDiv(sizes.sendEntries(), slotsEach) - 1);
            int slots = requests * slotsEach;
            int tableEntries = Integer.highestOneBit(slots - 1);
            long ringBytes = (long) slots * BnxtQueuePair.SLOT;
            Buffer send = buffer(ringBytes + (long) tableEntries * Long.BYTES, sizes.gpuRings());
            int receives = entriesFor(sizes.receives());
            Buffer receive = buffer((long) receives * BnxtReceives.ENTRY, null);

            MemorySegment attributes = builder.struct();
            QpInitAttr.QP_TYPE.set(attributes, Ibv.QPT_RC);
            QpInitAttr.DBR_HANDLE.set(attributes, sizes.forKernels() ? region : 0);
            QpInitAttr.SEND_CQ.set(attributes, sendCompletions.queue());
            QpInitAttr.MAX_SEND_WR.set(attributes, requests);
            // The inline limit follows from the number of scatter entries.
            QpInitAttr.MAX_SEND_SGE.set(attributes, Math.ceilDiv(sizes.inlineBytes(), BnxtQueuePair.SLOT));
            QpInitAttr.MAX_INLINE_DATA.set(attributes, sizes.inlineBytes());
            QpInitAttr.SQ_UMEM_HANDLE.set(attributes, send.handle());
            QpInitAttr.SQ_LEN.set(attributes, send.memory().byteSize());
            QpInitAttr.SQ_SLOTS.set(attributes, slots);
            QpInitAttr.SQ_WQE_SZ.set(attributes, (long) slotsEach * BnxtQueuePair.SLOT);
            QpInitAttr.SQ_PSN_SZ.set(attributes, Long.BYTES);
            QpInitAttr.SQ_NPSN.set(attributes, tableEntries);
            QpInitAttr.RECV_CQ.set(attributes, receiveCompletions.queue());
            QpInitAttr.MAX_RECV_WR.set(attributes, receives);
            QpInitAttr.MAX_RECV_SGE.set(attributes, 1);
            QpInitAttr.RQ_UMEM_HANDLE.set(attributes, receive.handle());
            QpInitAttr.RQ_LEN.set(attributes, receive.memory().byteSize());
            QpInitAttr.RQ_SLOTS.set(attributes, receive.memory().byteSize() / BnxtQueuePair.SLOT);
            QpInitAttr.RQ_WQE_SZ.set(attributes, BnxtReceives.ENTRY);
            long queuePair = create(
                    "create_qp",
                    "destroy_qp",
                    context.domain(),
                    attributes,
                    "a queue pair for " + requests + " requests");

            RcConnection connection =
                    context.prepare(queuePair, (qp, changes, mask) -> call("modify_qp", qp, changes, mask, 0, 0));
            int number = connection.number();
            return builder.build(
                    connection,
                    send.ring(ringBytes, BnxtQueuePair.SLOT, number, doorbell),
                    sendCompletions.ring(),
                    receive.ring(receive.memory().byteSize(), BnxtReceives.ENTRY, number, doorbell),
                    receiveCompletions.ring(),
                    send.memory().asSlice(ringBytes),
                    Map.of());
        }

        /** The context's own page serves all queues that the CPU posts to. */
        private long defaultDoorbellRegion() {
            MemorySegment region = builder.struct();
            RingBuilder.require(
                    call("get_default_db_region", context.context(), region.address()),
                    "find the doorbell of " + context.name());
            return region.address();
        }

        /** Warps that store to one page at once can lose a doorbell. */
        private long ownDoorbellRegion() {
            return builder.doorbell(
                    "doorbell page",
                    () -> call("alloc_db_region", context.context()),
                    region -> context.destroyed(call("free_db_region", context.context(), region), "a doorbell page"));
        }

        private Completions completions(int entries, MemorySegment doorbell, @Nullable LongFunction<GpuMemory> onGpu) {
            Buffer buffer = buffer((long) entries * BnxtCompletions.ENTRY, onGpu);
            MemorySegment attributes = builder.struct();
            CqInitAttr.UMEM_HANDLE.set(attributes, buffer.handle());
            CqInitAttr.NCQE.set(attributes, entries);
            long queue = create(
                    "create_cq",
                    "destroy_cq",
                    context.context(),
                    attributes,
                    "a completion queue of " + entries + " entries");
            MemorySegment found = builder.struct();
            MemorySegment request = builder.struct();
            Obj.CQ__IN.set(request, queue);
            Obj.CQ__OUT.set(request, found.address());
            RingBuilder.require(
                    call("init_obj", request.address(), BnxtDv.OBJ_CQ),
                    "find a completion queue's number on " + context.name());
            return new Completions(
                    queue,
                    buffer.ring(
                            buffer.memory().byteSize(), BnxtCompletions.ENTRY, BnxtDv.Cq.CQN.getInt(found), doorbell));
        }

        private Buffer buffer(long bytes, @Nullable LongFunction<GpuMemory> onGpu) {
            long address = builder.allocate(bytes);
            GpuMemory gpu = onGpu == null ? null : onGpu.apply(bytes);
            MemorySegment attributes = builder.struct();
            UmemRegAttr.ADDR.set(attributes, gpu == null ? address : gpu.address());
            if (gpu != null && gpu.dmaBuf() != GpuMemory.NO_DMA_BUF) {
                UmemRegAttr.ADDR.set(attributes, gpu.dmaBufOffset()); // the kernel takes it as the offset
                UmemRegAttr.COMP_MASK.set(attributes, BnxtDv.UMEM_FLAGS_DMABUF);
                UmemRegAttr.DMABUF_FD.set(attributes, gpu.dmaBuf());
            }
            UmemRegAttr.SIZE.set(attributes, bytes);
            UmemRegAttr.ACCESS_FLAGS.set(attributes, Ibv.ACCESS_LOCAL_WRITE);
            long handle =
                    create("umem_reg", "umem_dereg", context.context(), attributes, "a ring of " + bytes + " bytes");
            return new Buffer(builder.view(address, bytes), gpu == null ? 0 : gpu.address(), handle);
        }

        private long create(String function, String opposite, long owner, MemorySegment attributes, String what) {
            long made = context.created(call(function, owner, attributes.address()), what);
            return builder.add(made, object -> context.destroyed(call(opposite, object), what));
        }

        private RdmaLibrary.Result call(String function, long... arguments) {
            return vendor.call(PREFIX + function, arguments);
        }
    }
}
