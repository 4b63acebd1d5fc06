package dev.gda.bnxt;

import dev.gda.rdmacore.Field;

/** The constants and structs of Broadcom's {@code bnxt_re_dv.h}, under their C names. No distribution ships it. */
final class BnxtDv {
    static final int OBJ_CQ = 2;
    static final int UMEM_FLAGS_DMABUF = 1;

    private BnxtDv() {}

    /** {@code bnxt_re_dv_umem_reg_attr}. */
    static final class UmemRegAttr {
        static final Field ADDR = new Field(0, 8);
        static final Field SIZE = new Field(8, 8);
        static final Field ACCESS_FLAGS = new Field(16, 4);
        static final Field COMP_MASK = new Field(32, 8);
        static final Field DMABUF_FD = new Field(40, 4);

        private UmemRegAttr() {}
    }

    /** {@code bnxt_re_dv_cq_init_attr}. */
    static final class CqInitAttr {
        static final Field UMEM_HANDLE = new Field(8, 8);
        static final Field NCQE = new Field(24, 4);

        private CqInitAttr() {}
    }

    /** {@code bnxt_re_dv_qp_init_attr}. */
    static final class QpInitAttr {
        static final Field QP_TYPE = new Field(0, 4);
        static final Field MAX_SEND_WR = new Field(4, 4);
        static final Field MAX_RECV_WR = new Field(8, 4);
        static final Field MAX_SEND_SGE = new Field(12, 4);
        static final Field MAX_RECV_SGE = new Field(16, 4);
        static final Field MAX_INLINE_DATA = new Field(20, 4);
        static final Field SEND_CQ = new Field(24, 8);
        static final Field RECV_CQ = new Field(32, 8);
        static final Field DBR_HANDLE = new Field(56, 8);
        static final Field SQ_UMEM_HANDLE = new Field(64, 8);
        static final Field SQ_LEN = new Field(80, 4);
        static final Field SQ_SLOTS = new Field(84, 4);
        static final Field RQ_UMEM_HANDLE = new Field(88, 8);
        static final Field SQ_WQE_SZ = new Field(104, 4);
        static final Field SQ_PSN_SZ = new Field(108, 4);
        static final Field SQ_NPSN = new Field(112, 4);
        static final Field RQ_LEN = new Field(116, 4);
        static final Field RQ_SLOTS = new Field(120, 4);
        static final Field RQ_WQE_SZ = new Field(124, 4);

        private QpInitAttr() {}
    }

    /** {@code bnxt_re_dv_db_region_attr}. */
    static final class DbRegionAttr {
        static final Field DBR = new Field(16, 8);

        private DbRegionAttr() {}
    }

    /** {@code bnxt_re_dv_obj}. */
    static final class Obj {
        static final Field CQ__IN = new Field(16, 8);
        static final Field CQ__OUT = new Field(24, 8);

        private Obj() {}
    }

    /** {@code bnxt_re_dv_cq}. */
    static final class Cq {
        static final Field CQN = new Field(0, 4);

        private Cq() {}
    }
}
