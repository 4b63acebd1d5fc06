package dev.gda.mlx5;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.mlx5.Mlx5Dv.Cq;
import dev.gda.mlx5.Mlx5Dv.InitAttr;
import dev.gda.mlx5.Mlx5Dv.Obj;
import dev.gda.mlx5.Mlx5Dv.Qp;
import dev.gda.mlx5.Mlx5Dv.VerbsInitAttr;
import dev.gda.rdmacore.Field;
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

/** Real ConnectX NICs. libmlx5 makes the queues, and then tells where they are. */
final class Mlx5Source extends VendorSource {
    Mlx5Source() {
        super(MethodHandles.lookup(), new Mlx5Format());
    }

    @Override
    protected RdmaLibrary select(RdmaPorts ports, Settings settings) {
        RdmaLibrary vendor = load(
                settings,
                List.of("libmlx5.so.1"),
                List.of("mlx5dv_is_supported", "mlx5dv_create_qp", "mlx5dv_init_obj"),
                "Install rdma-core's libmlx5 (Debian: ibverbs-providers)");
        // It returns a C bool, which defines the low byte only.
        ports.keep(
                family(),
                device -> (byte) vendor.call("mlx5dv_is_supported", device).value() != 0);
        return vendor;
    }

    @Override
    protected RingMaker prepare(RdmaContext context, RdmaLibrary vendor, Settings settings) {
        return (sizes, builder) -> sizes.gpuRings() == null
                ? new Maker(context, vendor, builder).make(sizes)
                : new DevxRings(context, vendor, builder, sizes.gpuRings()).make(sizes);
    }

    private record Maker(RdmaContext context, RdmaLibrary vendor, RingBuilder builder) {
        Rings make(RingSizes sizes) {
            long sendCompletions = builder.completionQueue(sizes.requests() + 1);
            long receiveCompletions = builder.completionQueue(sizes.receives() + 1);
            long queuePair = queuePair(sizes, sendCompletions, receiveCompletions);
            RcConnection connection = context.prepare(queuePair);

            MemorySegment found = reveal(queuePair, Mlx5Dv.MLX5DV_OBJ_QP, Obj.QP__IN, Obj.QP__OUT);
            MemorySegment records = builder.view(Qp.DBREC.get(found), 2 * Integer.BYTES);
            Ring send = new Ring(
                    entries(found, Qp.SQ__BUF, Qp.SQ__WQE_CNT, Qp.SQ__STRIDE),
                    Qp.SQ__STRIDE.getInt(found),
                    connection.number(),
                    // The CPU's queue pairs may share this register, which is harmless while each stores just 8 bytes
                    // to it.
                    builder.view(Qp.BF__REG.get(found), Long.BYTES),
                    records.asSlice((long) Mlx5Dv.MLX5_SND_DBR * Integer.BYTES, Integer.BYTES),
                    0);
            Ring receive = new Ring(
                    entries(found, Qp.RQ__BUF, Qp.RQ__WQE_CNT, Qp.RQ__STRIDE),
                    Qp.RQ__STRIDE.getInt(found),
                    connection.number(),
                    MemorySegment.NULL,
                    records.asSlice((long) Mlx5Dv.MLX5_RCV_DBR * Integer.BYTES, Integer.BYTES),
                    0);
            return builder.build(
                    connection,
                    send,
                    completions(sendCompletions),
                    receive,
                    completions(receiveCompletions),
                    MemorySegment.NULL,
                    Map.of());
        }

        private long queuePair(RingSizes sizes, long sendCompletions, long receiveCompletions) {
            MemorySegment verbs = RdmaContext.queuePairAttributes(
                    builder.struct(),
                    sendCompletions,
                    receiveCompletions,
                    sizes.requests(),
                    sizes.receives() + 1,
                    sizes.inlineBytes());
            VerbsInitAttr.COMP_MASK.set(verbs, Mlx5Dv.IBV_QP_INIT_ATTR_PD);
            VerbsInitAttr.PD.set(verbs, sizes.forKernels() ? builder.domainWithOwnDoorbell() : context.domain());
            // Results must land where the WQE says, which may be GPU memory that the CPU cannot copy to.
            MemorySegment own = builder.struct();
            InitAttr.COMP_MASK.set(own, Mlx5Dv.MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS);
            InitAttr.CREATE_FLAGS.set(own, Mlx5Dv.MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE);
            long queuePair = builder.add(
                    context.created(
                            vendor.call("mlx5dv_create_qp", context.context(), verbs.address(), own.address()),
                            "a queue pair for " + sizes.requests() + " requests"),
                    context::destroyQueuePair);
            long granted = Ibv.QpInitAttr.CAP__MAX_INLINE_DATA.get(verbs);
            if (granted < sizes.inlineBytes()) {
                throw new GdaException(context.name() + " takes " + granted + " inline bytes, where "
                        + sizes.inlineBytes() + " are needed. Use the verbs provider.");
            }
            return queuePair;
        }

        private Ring completions(long queue) {
            MemorySegment found = reveal(queue, Mlx5Dv.MLX5DV_OBJ_CQ, Obj.CQ__IN, Obj.CQ__OUT);
            return new Ring(
                    entries(found, Cq.BUF, Cq.CQE_CNT, Cq.CQE_SIZE),
                    Cq.CQE_SIZE.getInt(found),
                    Cq.CQN.getInt(found),
                    MemorySegment.NULL,
                    builder.view(Cq.DBREC.get(found), Integer.BYTES),
                    0);
        }

        private MemorySegment entries(MemorySegment found, Field address, Field count, Field stride) {
            return builder.view(address.get(found), count.get(found) * stride.get(found));
        }

        private MemorySegment reveal(long object, int kind, Field in, Field out) {
            return Mlx5Dv.reveal(vendor, builder.scratch(), object, kind, in, out);
        }
    }
}
