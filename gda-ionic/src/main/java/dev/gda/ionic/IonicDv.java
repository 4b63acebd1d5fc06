package dev.gda.ionic;

import dev.gda.rdmacore.Field;

/** The constants and structs of AMD's {@code ionic_dv.h}, under their C names. No distribution ships them. */
final class IonicDv {
    static final int CQ_INIT_ATTR_MASK_FLAGS = 1;
    static final int CQ_INIT_ATTR_CCQE = 1;

    private IonicDv() {}

    /** {@code ionic_dv_ctx}. */
    static final class Ctx {
        static final Field DB_PTR = new Field(8, 8);
        static final Field SQ_QTYPE = new Field(16, 1);
        static final Field RQ_QTYPE = new Field(17, 1);
        static final Field CQ_QTYPE = new Field(18, 1);

        private Ctx() {}
    }

    /** {@code ionic_dv_queue}, which is also all of {@code ionic_dv_cq}. */
    static final class Queue {
        static final Field PTR = new Field(0, 8);
        static final Field DB_VAL = new Field(16, 8);
        static final Field MASK = new Field(24, 2);
        static final Field STRIDE_LOG2 = new Field(27, 1);

        private Queue() {}
    }

    /** {@code ionic_dv_qp}: two queues. */
    static final class Qp {
        static final int RQ = 0;
        static final int SQ = 32;

        private Qp() {}
    }

    /** {@code ionic_cq_init_attr_ex}. */
    static final class CqInitAttr {
        static final Field COMP_MASK = new Field(0, 4);
        static final Field FLAGS = new Field(4, 4);

        private CqInitAttr() {}
    }
}
