package dev.gda.ucx.ucp;

/**
 * The offsets and constants of {@code ucp/api/ucp.h} that this module uses. A test checks each against the installed
 * headers. UCX only ever appends to its structs, and reads only the fields that the leading mask names.
 */
public final class UcpAbi {
    static final int UCP_PARAM_FIELD_FEATURES = 1;
    static final int UCP_FEATURE_TAG = 1;
    static final int UCP_FEATURE_WAKEUP = 1 << 4;
    static final int UCP_FEATURE_AM = 1 << 6;
    static final int UCP_WORKER_PARAM_FIELD_THREAD_MODE = 1;
    static final int UCS_THREAD_MODE_SERIALIZED = 1;
    static final int UCP_WORKER_ATTR_FIELD_ADDRESS = 1 << 1;
    static final int UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER = 1 << 3;
    static final int UCP_EP_PARAM_FIELD_REMOTE_ADDRESS = 1;
    static final int UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE = 1 << 1;
    static final int UCP_EP_PARAM_FIELD_ERR_HANDLER = 1 << 2;
    static final int UCP_ERR_HANDLING_MODE_PEER = 1;
    static final int UCP_EP_CLOSE_FLAG_FORCE = 1;
    static final int UCP_AM_HANDLER_PARAM_FIELD_ID = 1;
    static final int UCP_AM_HANDLER_PARAM_FIELD_FLAGS = 1 << 1;
    static final int UCP_AM_HANDLER_PARAM_FIELD_CB = 1 << 2;
    static final int UCP_AM_FLAG_WHOLE_MSG = 1;
    static final int UCP_AM_SEND_FLAG_EAGER = 1 << 1;
    static final int UCP_AM_RECV_ATTR_FLAG_RNDV = 1 << 17;
    static final int UCP_OP_ATTR_FIELD_FLAGS = 1 << 4;
    static final int UCP_OP_ATTR_FLAG_NO_IMM_CMPL = 1 << 16;
    static final int UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL = 1 << 18;
    public static final int UCS_OK = 0;
    public static final int UCS_INPROGRESS = 1;
    public static final int UCS_ERR_NO_RESOURCE = -2;

    private UcpAbi() {}

    /** {@code ucp_params_t}. */
    static final class Params {
        static final long FIELD_MASK = 0;
        static final long FEATURES = 8;

        private Params() {}
    }

    /** {@code ucp_worker_params_t}. */
    static final class WorkerParams {
        static final long FIELD_MASK = 0;
        static final long THREAD_MODE = 8;

        private WorkerParams() {}
    }

    /** {@code ucp_worker_attr_t}. */
    static final class WorkerAttr {
        static final long FIELD_MASK = 0;
        static final long ADDRESS = 16;
        static final long ADDRESS_LENGTH = 24;
        static final long MAX_AM_HEADER = 32;

        private WorkerAttr() {}
    }

    /** {@code ucp_ep_params_t}. */
    static final class EpParams {
        static final long FIELD_MASK = 0;
        static final long ADDRESS = 8;
        static final long ERR_MODE = 16;
        static final long ERR_HANDLER = 24;

        private EpParams() {}
    }

    /** {@code ucp_err_handler_t}. */
    static final class ErrHandler {
        static final long CB = 0;

        private ErrHandler() {}
    }

    /** {@code ucp_am_handler_param_t}. */
    static final class AmHandlerParam {
        static final long FIELD_MASK = 0;
        static final long ID = 8;
        static final long FLAGS = 12;
        static final long CB = 16;

        private AmHandlerParam() {}
    }

    /** {@code ucp_am_recv_param_t}. */
    static final class AmRecvParam {
        static final long RECV_ATTR = 0;

        private AmRecvParam() {}
    }

    /** {@code ucp_tag_recv_info_t}. */
    static final class TagRecvInfo {
        static final long LENGTH = 8;

        private TagRecvInfo() {}
    }

    /** {@code ucp_request_param_t}. */
    static final class RequestParam {
        static final long OP_ATTR_MASK = 0;
        static final long FLAGS = 4;

        private RequestParam() {}
    }
}
