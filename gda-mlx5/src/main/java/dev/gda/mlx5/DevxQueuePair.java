package dev.gda.mlx5;

import dev.gda.mlx5.DevxCommand.Qp;
import dev.gda.rdmacore.Ibv;
import dev.gda.rdmacore.Ibv.QpAttr;
import dev.gda.rdmacore.RcConnection;
import dev.gda.rdmacore.RdmaContext;
import dev.gda.rdmacore.RdmaLibrary;
import dev.gda.rdmacore.RingBuilder;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Takes a queue pair that DevX has made through its states, by turning verbs' attributes into commands. */
record DevxQueuePair(RdmaContext context, RdmaLibrary vendor, int number) implements RcConnection.Modifier {
    static final int MIGRATED = 3;

    private static final int ATOMICS_OF_8_BYTES = 3;
    private static final int LOG_LARGEST_MESSAGE = 30;
    private static final int GID_BYTES = 16;

    @Override
    public RdmaLibrary.Result modify(long queuePair, long changes, int mask) {
        MemorySegment wanted = RingBuilder.structAt(changes, QpAttr.SIZE);
        int state = QpAttr.QP_STATE.getInt(wanted);
        DevxCommand command = switch (state) {
            case Ibv.QPS_INIT -> toInit(wanted);
            case Ibv.QPS_RTR -> toReceive(wanted);
            case Ibv.QPS_RTS -> toSend(wanted);
            default -> new DevxCommand(DevxCommand.TO_ERROR);
        };
        command.set(DevxCommand.NUMBER, number);
        RdmaLibrary.Result result = command.sendTo(queuePair, vendor, "mlx5dv_devx_obj_modify");
        if (state != Ibv.QPS_ERR) {
            RingBuilder.require(result, "connect a queue pair of " + context.name() + command.refusal());
        }
        return result;
    }

    static int log2(long count) {
        return Math.max(0, Long.SIZE - 1 - Long.numberOfLeadingZeros(count));
    }

    private static DevxCommand toInit(MemorySegment wanted) {
        long atomics = Long.signum(QpAttr.QP_ACCESS_FLAGS.get(wanted) & Ibv.ACCESS_REMOTE_ATOMIC);
        return new DevxCommand(DevxCommand.RESET_TO_INIT)
                .set(Qp.PM_STATE, MIGRATED)
                .set(Qp.PORT, QpAttr.PORT_NUM.get(wanted))
                .set(Qp.PKEY_INDEX, QpAttr.PKEY_INDEX.get(wanted))
                .set(Qp.REMOTE_READ, 1)
                .set(Qp.REMOTE_WRITE, 1)
                .set(Qp.REMOTE_ATOMIC, atomics)
                .set(Qp.ATOMIC_MODE, atomics * ATOMICS_OF_8_BYTES);
    }

    private DevxCommand toReceive(MemorySegment wanted) {
        DevxCommand command = new DevxCommand(DevxCommand.INIT_TO_RTR)
                .set(Qp.MTU, QpAttr.PATH_MTU.get(wanted))
                .set(Qp.LOG_MSG_MAX, LOG_LARGEST_MESSAGE)
                .set(Qp.REMOTE_QPN, QpAttr.DEST_QP_NUM.get(wanted))
                .set(Qp.NEXT_RCV_PSN, QpAttr.RQ_PSN.get(wanted))
                // Rounded up here and down for the sender, so that no peer has more reads out than are taken.
                .set(Qp.LOG_RRA_MAX, log2(2 * QpAttr.MAX_DEST_RD_ATOMIC.get(wanted) - 1 | 1))
                .set(Qp.MIN_RNR_NAK, QpAttr.MIN_RNR_TIMER.get(wanted))
                .set(Qp.PORT, QpAttr.AH_ATTR__PORT_NUM.get(wanted))
                .set(Qp.SRC_ADDR_INDEX, QpAttr.AH_ATTR__GRH__SGID_INDEX.get(wanted))
                .set(Qp.HOP_LIMIT, QpAttr.AH_ATTR__GRH__HOP_LIMIT.get(wanted))
                .copy(Qp.REMOTE_GID, wanted.asSlice(QpAttr.AH_ATTR__GRH__DGID, GID_BYTES));
        long trafficClass = QpAttr.AH_ATTR__GRH__TRAFFIC_CLASS.get(wanted);
        long level = QpAttr.AH_ATTR__SL.get(wanted);
        if (context.isEthernet()) {
            return resolve(command, wanted).set(Qp.DSCP, trafficClass >> 2).set(Qp.ETH_PRIO, level);
        }
        return command.set(Qp.REMOTE_LID, QpAttr.AH_ATTR__DLID.get(wanted))
                .set(Qp.GRH, QpAttr.AH_ATTR__IS_GLOBAL.get(wanted))
                .set(Qp.TCLASS, trafficClass)
                .set(Qp.SL, level);
    }

    private static DevxCommand toSend(MemorySegment wanted) {
        return new DevxCommand(DevxCommand.RTR_TO_RTS)
                .set(Qp.NEXT_SEND_PSN, QpAttr.SQ_PSN.get(wanted))
                .set(Qp.LOG_SRA_MAX, log2(QpAttr.MAX_RD_ATOMIC.get(wanted)))
                .set(Qp.ACK_TIMEOUT, QpAttr.TIMEOUT.get(wanted))
                .set(Qp.RETRY_COUNT, QpAttr.RETRY_CNT.get(wanted))
                .set(Qp.RNR_RETRY, QpAttr.RNR_RETRY.get(wanted));
    }

    /** Making an address handle has the kernel find the next hop's MAC address, and the library pick a UDP port. */
    private DevxCommand resolve(DevxCommand command, MemorySegment wanted) {
        RdmaLibrary verbs = context.library();
        long handle = context.created(
                verbs.call("ibv_create_ah", context.domain(), wanted.address() + QpAttr.AH_ATTR),
                "a route to the peer's address");
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment found =
                    Mlx5Dv.reveal(vendor, arena, handle, Mlx5Dv.MLX5DV_OBJ_AH, Mlx5Dv.Obj.AH__IN, Mlx5Dv.Obj.AH__OUT);
            MemorySegment vector = RingBuilder.structAt(Mlx5Dv.Ah.AV.get(found), Mlx5Dv.Av.SIZE);
            return command.copy(Qp.UDP_SPORT, vector.asSlice(Mlx5Dv.Av.RLID.offset(), Mlx5Dv.Av.RLID.bytes()))
                    .copy(Qp.REMOTE_MAC, vector.asSlice(Mlx5Dv.Av.RMAC.offset(), Mlx5Dv.Av.RMAC.bytes()));
        } finally {
            context.destroyed(verbs.call("ibv_destroy_ah", handle), "an address handle");
        }
    }
}
