package dev.gda.mlx5;

import dev.gda.rdmacore.Field;
import dev.gda.rdmacore.RdmaLibrary;
import dev.gda.rdmacore.RingBuilder;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** The constants and structs of {@code mlx5dv.h}, under their C names. A test checks each against the header. */
final class Mlx5Dv {
    static final int MLX5DV_OBJ_QP = 1;
    static final int MLX5DV_OBJ_CQ = 2;
    static final int MLX5DV_OBJ_AH = 32;
    static final int MLX5DV_OBJ_PD = 64;
    static final int MLX5DV_UAR_ALLOC_TYPE_BF = 0;
    static final int MLX5DV_UMEM_MASK_DMABUF = 1;
    static final int MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS = 1;
    static final int MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE = 8;
    static final int IBV_QP_INIT_ATTR_PD = 1;
    static final int MLX5_RCV_DBR = 0;
    static final int MLX5_SND_DBR = 1;

    private Mlx5Dv() {}

    /** Returns what {@code mlx5dv_init_obj} tells of a verbs object. */
    static MemorySegment reveal(RdmaLibrary vendor, Arena arena, long object, int kind, Field in, Field out) {
        MemorySegment found = arena.allocate(RingBuilder.STRUCT_BYTES, Long.BYTES);
        MemorySegment request = arena.allocate(RingBuilder.STRUCT_BYTES, Long.BYTES);
        in.set(request, object);
        out.set(request, found.address());
        RingBuilder.require(vendor.call("mlx5dv_init_obj", request.address(), kind), "look into a queue of libmlx5");
        return found;
    }

    /** What {@code ibv_qp_init_attr_ex} adds to {@code ibv_qp_init_attr}. */
    static final class VerbsInitAttr {
        static final Field COMP_MASK = new Field(60, 4);
        static final Field PD = new Field(64, 8);

        private VerbsInitAttr() {}
    }

    /** {@code mlx5dv_qp_init_attr}. */
    static final class InitAttr {
        static final Field COMP_MASK = new Field(0, 8);
        static final Field CREATE_FLAGS = new Field(8, 4);

        private InitAttr() {}
    }

    /** {@code mlx5dv_obj}. */
    static final class Obj {
        static final Field QP__IN = new Field(0, 8);
        static final Field QP__OUT = new Field(8, 8);
        static final Field CQ__IN = new Field(16, 8);
        static final Field CQ__OUT = new Field(24, 8);
        static final Field AH__IN = new Field(80, 8);
        static final Field AH__OUT = new Field(88, 8);
        static final Field PD__IN = new Field(96, 8);
        static final Field PD__OUT = new Field(104, 8);

        private Obj() {}
    }

    /** {@code mlx5dv_pd}. */
    static final class Pd {
        static final Field PDN = new Field(0, 4);

        private Pd() {}
    }

    /** {@code mlx5dv_ah}. */
    static final class Ah {
        static final Field AV = new Field(0, 8);

        private Ah() {}
    }

    /** {@code mlx5_wqe_av}. On RoCE, {@code rlid} holds the UDP source port. */
    static final class Av {
        static final int SIZE = 48;
        static final Field RLID = new Field(14, 2);
        static final Field RMAC = new Field(20, 6);

        private Av() {}
    }

    /** {@code mlx5dv_devx_uar}. */
    static final class Uar {
        static final Field REG_ADDR = new Field(0, 8);
        static final Field PAGE_ID = new Field(16, 4);

        private Uar() {}
    }

    /** {@code mlx5dv_devx_umem_in}. With a dma-buf, {@code addr} is the offset. */
    static final class UmemIn {
        static final Field ADDR = new Field(0, 8);
        static final Field SIZE = new Field(8, 8);
        static final Field ACCESS = new Field(16, 4);
        static final Field PGSZ_BITMAP = new Field(24, 8);
        static final Field COMP_MASK = new Field(32, 8);
        static final Field DMABUF_FD = new Field(40, 4);

        private UmemIn() {}
    }

    /** {@code mlx5dv_qp}. */
    static final class Qp {
        static final Field DBREC = new Field(0, 8);
        static final Field SQ__BUF = new Field(8, 8);
        static final Field SQ__WQE_CNT = new Field(16, 4);
        static final Field SQ__STRIDE = new Field(20, 4);
        static final Field RQ__BUF = new Field(24, 8);
        static final Field RQ__WQE_CNT = new Field(32, 4);
        static final Field RQ__STRIDE = new Field(36, 4);
        static final Field BF__REG = new Field(40, 8);

        private Qp() {}
    }

    /** {@code mlx5dv_cq}. */
    static final class Cq {
        static final Field BUF = new Field(0, 8);
        static final Field DBREC = new Field(8, 8);
        static final Field CQE_CNT = new Field(16, 4);
        static final Field CQE_SIZE = new Field(20, 4);
        static final Field CQN = new Field(32, 4);

        private Cq() {}
    }
}
