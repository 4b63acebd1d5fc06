package dev.gda.ionic;

import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.ionic.IonicDv.CqInitAttr;
import dev.gda.ionic.IonicDv.Ctx;
import dev.gda.ionic.IonicDv.Queue;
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
import java.util.stream.Stream;

/** Real Pollara NICs. Verbs make the queues, and AMD's library tells where they are. */
final class IonicSource extends VendorSource {
    /** No call reports it. With the wrong one the self-test's first write fails. */
    static final Setting<Integer> FIRMWARE_VERSION = Setting.integer("ionic.version", 2, 1, 2);

    /** Off by default, since flushes can overwrite the status that says why a WQE failed. */
    static final Setting<Boolean> COLLAPSED = Setting.flag("ionic.collapsed", false);

    private static final int PCI_VENDOR = 0x1dd8;
    private static final String PREFIX = "ionic_dv_";
    private static final List<String> FUNCTIONS = Stream.of(
                    "get_ctx", "get_qp", "get_cq", "qp_get_udma_idx", "pd_set_sqcmb", "pd_set_rqcmb")
            .map(PREFIX::concat)
            .toList();

    IonicSource() {
        super(MethodHandles.lookup(), new IonicFormat(), FIRMWARE_VERSION, COLLAPSED);
    }

    @Override
    protected RdmaLibrary select(RdmaPorts ports, Settings settings) {
        ports.keep(family(), "ionic", PCI_VENDOR);
        return load(
                settings,
                List.of("libionic.so.1", "libionic.so", "/usr/local/lib/libionic.so"),
                FUNCTIONS,
                "Stock rdma-core will not do: install the libionic of AMD's AINIC software");
    }

    @Override
    protected RingMaker prepare(RdmaContext context, RdmaLibrary vendor, Settings settings) {
        int version = settings.get(FIRMWARE_VERSION);
        boolean collapsed = settings.get(COLLAPSED) && vendor.has(PREFIX + "create_cq_ex");
        // By default rings go into the NIC's own memory, and the library then reveals only a staging copy.
        for (String function : List.of("pd_set_sqcmb", "pd_set_rqcmb")) {
            RingBuilder.require(
                    vendor.call(PREFIX + function, context.domain(), 0, 0, 0),
                    "keep the rings of " + context.name() + " in host memory");
        }
        return (sizes, builder) -> new Maker(context, vendor, builder).make(sizes, collapsed, version);
    }

    private record Maker(RdmaContext context, RdmaLibrary vendor, RingBuilder builder) {
        Rings make(RingSizes sizes, boolean collapsed, int version) {
            long onGpu = sizes.gpuRings() == null ? 0 : builder.domainWithGpuRings(sizes.gpuRings());
            long sendCompletions = completionQueue(sizes.requests() + 1, collapsed, onGpu);
            long receiveCompletions = completionQueue(sizes.receives() + 1, false, 0);
            MemorySegment attributes = RdmaContext.queuePairAttributes(
                    builder.struct(),
                    sendCompletions,
                    receiveCompletions,
                    sizes.requests(),
                    sizes.receives(),
                    sizes.inlineBytes());
            long queuePair = builder.add(
                    context.createQueuePair(onGpu == 0 ? context.domain() : onGpu, attributes),
                    context::destroyQueuePair);
            RcConnection connection = context.prepare(queuePair);

            // A completion queue has a ring for each of the NIC's pipelines; the driver has put this pair on one.
            long pipeline = vendor.call(PREFIX + "qp_get_udma_idx", queuePair).value() & 0xff;
            MemorySegment doorbells = reveal("get_ctx", context.context(), 0);
            MemorySegment queues = reveal("get_qp", queuePair, 0);
            long consumed = Ctx.CQ_QTYPE.get(doorbells);
            return builder.build(
                    connection,
                    ring(queues.asSlice(IonicDv.Qp.SQ), doorbells, Ctx.SQ_QTYPE.get(doorbells)),
                    ring(reveal("get_cq", sendCompletions, pipeline), doorbells, consumed),
                    ring(queues.asSlice(IonicDv.Qp.RQ), doorbells, Ctx.RQ_QTYPE.get(doorbells)),
                    ring(reveal("get_cq", receiveCompletions, pipeline), doorbells, consumed),
                    MemorySegment.NULL,
                    Map.of(IonicQueuePair.FIRMWARE, (long) version));
        }

        /** Some libraries take the flag and still make an ordinary ring, so the size must do for one. */
        private long completionQueue(int entries, boolean collapsed, long parentDomain) {
            if (!collapsed) {
                return parentDomain == 0
                        ? builder.completionQueue(entries)
                        : builder.completionQueue(entries, parentDomain);
            }
            MemorySegment verbs = builder.completionAttributes(entries, parentDomain);
            MemorySegment own = builder.struct();
            CqInitAttr.COMP_MASK.set(own, IonicDv.CQ_INIT_ATTR_MASK_FLAGS);
            CqInitAttr.FLAGS.set(own, IonicDv.CQ_INIT_ATTR_CCQE);
            RdmaLibrary.Result made =
                    vendor.call(PREFIX + "create_cq_ex", context.context(), verbs.address(), own.address());
            return builder.add(context.created(made, "a collapsed completion queue"), context::destroyCompletionQueue);
        }

        private Ring ring(MemorySegment queue, MemorySegment doorbells, long type) {
            int stride = 1 << Queue.STRIDE_LOG2.getInt(queue);
            long address = Queue.PTR.get(queue);
            long bytes = (Queue.MASK.get(queue) + 1) * stride;
            boolean onGpu = builder.isOnGpu(address);
            return new Ring(
                    onGpu ? builder.shape(bytes) : builder.view(address, bytes),
                    stride,
                    (int) (Queue.DB_VAL.get(queue) >>> IonicDoorbell.NUMBER_SHIFT),
                    builder.view(Ctx.DB_PTR.get(doorbells), (type + 1) * Long.BYTES)
                            .asSlice(type * Long.BYTES),
                    MemorySegment.NULL,
                    0,
                    onGpu ? address : 0);
        }

        private MemorySegment reveal(String function, long object, long pipeline) {
            MemorySegment found = builder.struct();
            RingBuilder.require(
                    vendor.call(PREFIX + function, found.address(), object, pipeline),
                    "find a ring or doorbell of " + context.name());
            return found;
        }
    }
}
