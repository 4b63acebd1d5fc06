package dev.gda.mlx5;

import dev.gda.rdmacore.Field;

/** The constants and structs of {@code mlx5dv.h}, under their C names. A test checks each against the header. */
final class Mlx5Dv {
    static final int MLX5DV_OBJ_QP = 1;
    static final int MLX5DV_OBJ_CQ = 2;
    static final int MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS = 1;
    static final int MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE = 8;
    static final int IBV_QP_INIT_ATTR_PD = 1;
    static final int MLX5_RCV_DBR = 0;
    static final int MLX5_SND_DBR = 1;

    private Mlx5Dv() {}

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

        private Obj() {}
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
