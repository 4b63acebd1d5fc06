package dev.gda.verbs;

/** The constants and structs of libibverbs' data path, under their C names. A test checks each against the header. */
final class IbvWork {
    static final int WR_RDMA_WRITE = 0;
    static final int WR_SEND_WITH_IMM = 3;
    static final int WR_RDMA_READ = 4;
    static final int WR_ATOMIC_CMP_AND_SWP = 5;
    static final int WR_ATOMIC_FETCH_AND_ADD = 6;

    static final int SEND_FENCE = 1;
    static final int SEND_SIGNALED = 2;
    static final int SEND_INLINE = 8;

    static final int WC_SUCCESS = 0;
    static final int WC_LOC_LEN_ERR = 1;
    static final int WC_LOC_QP_OP_ERR = 2;
    static final int WC_LOC_PROT_ERR = 4;
    static final int WC_WR_FLUSH_ERR = 5;
    static final int WC_MW_BIND_ERR = 6;
    static final int WC_BAD_RESP_ERR = 7;
    static final int WC_LOC_ACCESS_ERR = 8;
    static final int WC_REM_INV_REQ_ERR = 9;
    static final int WC_REM_ACCESS_ERR = 10;
    static final int WC_REM_OP_ERR = 11;
    static final int WC_RETRY_EXC_ERR = 12;
    static final int WC_RNR_RETRY_EXC_ERR = 13;
    static final int WC_REM_ABORT_ERR = 16;
    static final int WC_RESP_TIMEOUT_ERR = 20;

    private IbvWork() {}

    /** {@code ibv_send_wr}. */
    static final class SendWr {
        static final long SIZE = 128;
        static final long WR_ID = 0;
        static final long NEXT = 8;
        static final long SG_LIST = 16;
        static final long NUM_SGE = 24;
        static final long OPCODE = 28;
        static final long SEND_FLAGS = 32;
        static final long IMM_DATA = 36;
        static final long WR__RDMA__REMOTE_ADDR = 40;
        static final long WR__RDMA__RKEY = 48;
        static final long WR__ATOMIC__REMOTE_ADDR = 40;
        static final long WR__ATOMIC__COMPARE_ADD = 48;
        static final long WR__ATOMIC__SWAP = 56;
        static final long WR__ATOMIC__RKEY = 64;

        private SendWr() {}
    }

    /** {@code ibv_recv_wr}. */
    static final class RecvWr {
        static final long SIZE = 32;
        static final long WR_ID = 0;
        static final long NEXT = 8;
        static final long SG_LIST = 16;
        static final long NUM_SGE = 24;

        private RecvWr() {}
    }

    /** {@code ibv_sge}. */
    static final class Sge {
        static final long SIZE = 16;
        static final long ADDR = 0;
        static final long LENGTH = 8;
        static final long LKEY = 12;

        private Sge() {}
    }

    /** {@code ibv_wc}. */
    static final class Wc {
        static final long SIZE = 48;
        static final long WR_ID = 0;
        static final long STATUS = 8;
        static final long VENDOR_ERR = 16;
        static final long BYTE_LEN = 20;
        static final long IMM_DATA = 24;

        private Wc() {}
    }
}
