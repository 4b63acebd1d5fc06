package dev.gda.rdmacore;

/** The constants and structs of libibverbs' control path, under their C names. Immutable. */
public final class Ibv {
    static final int TRANSPORT_IWARP = 1;

    static final int PORT_INIT = 2;
    static final int PORT_ARMED = 3;
    static final int PORT_ACTIVE = 4;
    static final int LINK_LAYER_ETHERNET = 2;
    static final int QPF_GRH_REQUIRED = 1;
    static final int MTU_256 = 1;
    static final int MTU_4096 = 5;

    static final int ATOMIC_HCA = 1;
    static final int ATOMIC_GLOB = 2;

    static final int GID_TYPE_ROCE_V2 = 2;

    public static final int ACCESS_LOCAL_WRITE = 1;
    static final int ACCESS_REMOTE_WRITE = 2;
    static final int ACCESS_REMOTE_READ = 4;
    public static final int ACCESS_REMOTE_ATOMIC = 8;
    static final int ACCESS_RELAXED_ORDERING = 1 << 20;

    static final int EVENT_CQ_ERR = 0;
    static final int EVENT_QP_FATAL = 1;
    static final int EVENT_QP_REQ_ERR = 2;
    static final int EVENT_QP_ACCESS_ERR = 3;
    static final int EVENT_DEVICE_FATAL = 8;
    static final int EVENT_PORT_ACTIVE = 9;
    static final int EVENT_PORT_ERR = 10;
    static final int EVENT_LID_CHANGE = 11;
    static final int EVENT_PKEY_CHANGE = 12;
    static final int EVENT_GID_CHANGE = 18;

    public static final int QPT_RC = 2;
    public static final int QPS_INIT = 1;
    public static final int QPS_RTR = 2;
    public static final int QPS_RTS = 3;
    public static final int QPS_ERR = 6;

    static final int QP_STATE = 1;
    static final int QP_ACCESS_FLAGS = 1 << 3;
    static final int QP_PKEY_INDEX = 1 << 4;
    static final int QP_PORT = 1 << 5;
    static final int QP_AV = 1 << 7;
    static final int QP_PATH_MTU = 1 << 8;
    static final int QP_TIMEOUT = 1 << 9;
    static final int QP_RETRY_CNT = 1 << 10;
    static final int QP_RNR_RETRY = 1 << 11;
    static final int QP_RQ_PSN = 1 << 12;
    static final int QP_MAX_QP_RD_ATOMIC = 1 << 13;
    static final int QP_MIN_RNR_TIMER = 1 << 15;
    static final int QP_SQ_PSN = 1 << 16;
    static final int QP_MAX_DEST_RD_ATOMIC = 1 << 17;
    static final int QP_DEST_QPN = 1 << 20;

    static final int PARENT_DOMAIN_INIT_ATTR_ALLOCATORS = 1;
    static final int CQ_INIT_ATTR_MASK_PD = 2;

    private Ibv() {}

    /** {@code ibv_device}. */
    static final class Device {
        static final Field TRANSPORT_TYPE = new Field(20, 4);
        static final int NAME = 24;
        static final int IBDEV_PATH = 408;

        private Device() {}
    }

    /** {@code ibv_context}. */
    public static final class Context {
        public static final Field OPS__POLL_CQ = new Field(96, 8);
        public static final Field OPS__POST_SEND = new Field(208, 8);
        public static final Field OPS__POST_RECV = new Field(216, 8);
        static final Field ASYNC_FD = new Field(268, 4);

        private Context() {}
    }

    /** {@code ibv_parent_domain_init_attr}. */
    static final class ParentDomainInitAttr {
        static final Field PD = new Field(0, 8);
        static final Field TD = new Field(8, 8);
        static final Field COMP_MASK = new Field(16, 4);
        static final Field ALLOC = new Field(24, 8);
        static final Field FREE = new Field(32, 8);

        private ParentDomainInitAttr() {}
    }

    /** {@code ibv_cq_init_attr_ex}. */
    static final class CqInitAttrEx {
        static final Field CQE = new Field(0, 4);
        static final Field COMP_MASK = new Field(40, 4);
        static final Field PARENT_DOMAIN = new Field(48, 8);

        private CqInitAttrEx() {}
    }

    /** {@code ibv_async_event}. */
    static final class AsyncEvent {
        static final int SIZE = 16;
        static final Field ELEMENT__QP = new Field(0, 8);
        static final Field ELEMENT__PORT_NUM = new Field(0, 4);
        static final Field EVENT_TYPE = new Field(8, 4);

        private AsyncEvent() {}
    }

    /** {@code ibv_device_attr}. */
    static final class DeviceAttr {
        static final int SIZE = 232;
        static final Field MAX_MR_SIZE = new Field(80, 8);
        static final Field VENDOR_ID = new Field(96, 4);
        static final Field VENDOR_PART_ID = new Field(100, 4);
        static final Field MAX_QP_WR = new Field(112, 4);
        static final Field MAX_QP_RD_ATOM = new Field(144, 4);
        static final Field MAX_QP_INIT_RD_ATOM = new Field(156, 4);
        static final Field ATOMIC_CAP = new Field(164, 4);
        static final Field PHYS_PORT_CNT = new Field(227, 1);

        private DeviceAttr() {}
    }

    /** {@code ibv_port_attr}, which grows between releases. */
    static final class PortAttr {
        static final int ROOM = 128;
        static final Field STATE = new Field(0, 4);
        static final Field ACTIVE_MTU = new Field(8, 4);
        static final Field GID_TBL_LEN = new Field(12, 4);
        static final Field MAX_MSG_SZ = new Field(20, 4);
        static final Field LID = new Field(34, 2);
        static final Field ACTIVE_WIDTH = new Field(43, 1);
        static final Field ACTIVE_SPEED = new Field(44, 1);
        static final Field LINK_LAYER = new Field(46, 1);
        static final Field FLAGS = new Field(47, 1);

        private PortAttr() {}
    }

    /** {@code ibv_gid_entry}. */
    static final class GidEntry {
        static final int SIZE = 32;
        static final int GID = 0;
        static final Field GID_INDEX = new Field(16, 4);
        static final Field PORT_NUM = new Field(20, 4);
        static final Field GID_TYPE = new Field(24, 4);

        private GidEntry() {}
    }

    /** {@code ibv_mr}. */
    static final class Mr {
        static final Field LKEY = new Field(36, 4);
        static final Field RKEY = new Field(40, 4);

        private Mr() {}
    }

    /** {@code ibv_qp}. */
    static final class Qp {
        static final Field QP_NUM = new Field(52, 4);

        private Qp() {}
    }

    /** {@code ibv_qp_init_attr}, with room for {@code ibv_qp_init_attr_ex}, which starts alike. */
    public static final class QpInitAttr {
        public static final int ROOM = 256;
        public static final Field SEND_CQ = new Field(8, 8);
        public static final Field RECV_CQ = new Field(16, 8);
        public static final Field CAP__MAX_SEND_WR = new Field(32, 4);
        public static final Field CAP__MAX_RECV_WR = new Field(36, 4);
        public static final Field CAP__MAX_SEND_SGE = new Field(40, 4);
        public static final Field CAP__MAX_RECV_SGE = new Field(44, 4);
        public static final Field CAP__MAX_INLINE_DATA = new Field(48, 4);
        public static final Field QP_TYPE = new Field(52, 4);

        private QpInitAttr() {}
    }

    /** {@code ibv_qp_attr}. */
    public static final class QpAttr {
        public static final int SIZE = 144;
        public static final Field QP_STATE = new Field(0, 4);
        public static final Field PATH_MTU = new Field(8, 4);
        public static final Field RQ_PSN = new Field(20, 4);
        public static final Field SQ_PSN = new Field(24, 4);
        public static final Field DEST_QP_NUM = new Field(28, 4);
        public static final Field QP_ACCESS_FLAGS = new Field(32, 4);
        public static final int AH_ATTR = 56;
        public static final int AH_ATTR__GRH__DGID = 56;
        public static final Field AH_ATTR__GRH__SGID_INDEX = new Field(76, 1);
        public static final Field AH_ATTR__GRH__HOP_LIMIT = new Field(77, 1);
        public static final Field AH_ATTR__GRH__TRAFFIC_CLASS = new Field(78, 1);
        public static final Field AH_ATTR__DLID = new Field(80, 2);
        public static final Field AH_ATTR__SL = new Field(82, 1);
        public static final Field AH_ATTR__IS_GLOBAL = new Field(85, 1);
        public static final Field AH_ATTR__PORT_NUM = new Field(86, 1);
        public static final Field PKEY_INDEX = new Field(120, 2);
        public static final Field MAX_RD_ATOMIC = new Field(126, 1);
        public static final Field MAX_DEST_RD_ATOMIC = new Field(127, 1);
        public static final Field MIN_RNR_TIMER = new Field(128, 1);
        public static final Field PORT_NUM = new Field(129, 1);
        public static final Field TIMEOUT = new Field(130, 1);
        public static final Field RETRY_CNT = new Field(131, 1);
        public static final Field RNR_RETRY = new Field(132, 1);

        private QpAttr() {}
    }
}
