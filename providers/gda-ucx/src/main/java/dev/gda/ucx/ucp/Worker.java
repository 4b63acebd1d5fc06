package dev.gda.ucx.ucp;

import static dev.gda.ucx.ucp.Structs.requestParam;
import static dev.gda.ucx.ucp.Structs.struct;
import static dev.gda.ucx.ucp.UcpAbi.UCS_OK;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Linking;
import dev.gda.api.spi.ProviderUnavailableException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A UCP context with one worker, used for active messages and {@link ShortMessages} alone. For one thread at a time. */
public final class Worker {
    /** Is called back from within the worker's methods, and must not call them. */
    public interface Listener {
        /** Both parts are valid only during the call. */
        void onMessage(long header, long headerBytes, long payload, long payloadBytes);

        void onEndpointFailed(long endpoint, String why);
    }

    private static final Logger LOG = LoggerFactory.getLogger(Worker.class);
    private static final MemorySegment ALL = Libc.memoryAt(0, Long.MAX_VALUE);
    private static final int MESSAGE_ID = 0;

    private final Ucp ucp;
    private final Listener listener;
    private final MemorySegment progress;
    private final MemorySegment send;
    private final MemorySegment checkRequest;
    private final MemorySegment freeRequest;
    private final MemorySegment arm;
    private final MemorySegment signal;
    private final Arena arena = Arena.ofShared();
    private final ShortMessages shorts;
    private final long sendNow;
    private final long sendLater;
    private final long closeNow;
    private long errorCallback;
    private long context;
    private long worker;
    private byte[] address = {};
    private long largestHeader;
    private int eventDescriptor;
    private boolean takesPacketsAtOnce;
    private boolean sendsShorts;

    public Worker(Ucp ucp, Listener listener) {
        this.ucp = ucp;
        this.listener = listener;
        progress = ucp.function("ucp_worker_progress");
        send = ucp.function("ucp_am_send_nbx");
        checkRequest = ucp.function("ucp_request_check_status");
        freeRequest = ucp.function("ucp_request_free");
        arm = ucp.function("ucp_worker_arm");
        signal = ucp.function("ucp_worker_signal");
        shorts = new ShortMessages(ucp, arena, this::receivedShort);
        sendNow = requestParam(arena, UcpAbi.UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL, UcpAbi.UCP_AM_SEND_FLAG_EAGER);
        sendLater = requestParam(arena, 0, UcpAbi.UCP_AM_SEND_FLAG_EAGER);
        closeNow = requestParam(arena, 0, UcpAbi.UCP_EP_CLOSE_FLAG_FORCE);
    }

    /** Starts UCX with these changes to its configuration. Close the worker even if this throws. */
    public void open(UcpConfig configuration) {
        takesPacketsAtOnce = configuration.takesPacketsAtOnce(ucp.minor());
        sendsShorts = configuration.keepsTagsInOrder();
        try (Arena scratch = Arena.ofConfined()) {
            MemorySegment out = scratch.allocate(JAVA_LONG);
            openContext(configuration.options(ucp.minor()), scratch, out);

            MemorySegment params = struct(scratch);
            params.set(JAVA_LONG, UcpAbi.WorkerParams.FIELD_MASK, UcpAbi.UCP_WORKER_PARAM_FIELD_THREAD_MODE);
            params.set(JAVA_INT, UcpAbi.WorkerParams.THREAD_MODE, UcpAbi.UCS_THREAD_MODE_SERIALIZED);
            start("ucp_worker_create", context, params.address(), out.address());
            worker = out.get(JAVA_LONG, 0);
            shorts.open(worker);

            start("ucp_worker_get_efd", worker, out.address());
            eventDescriptor = out.get(JAVA_INT, 0);
            query(struct(scratch));
            listen(struct(scratch));
        }
    }

    public byte[] address() {
        return address;
    }

    /** Tells whether a send that found no room should be tried again, and not be left to {@link #sendLater}. */
    public boolean takesPacketsAtOnce() {
        return takesPacketsAtOnce;
    }

    public long largestHeader() {
        return largestHeader;
    }

    /** Returns the descriptor that becomes readable, after {@link #arm}, when there is something to do. */
    public int eventDescriptor() {
        return eventDescriptor;
    }

    /** Starts connecting to the worker with this address, and returns the endpoint. */
    public long connect(byte[] peerAddress, String peer) {
        try (Arena scratch = Arena.ofConfined()) {
            MemorySegment out = scratch.allocate(JAVA_LONG);
            MemorySegment params = struct(scratch);
            params.set(
                    JAVA_LONG,
                    UcpAbi.EpParams.FIELD_MASK,
                    UcpAbi.UCP_EP_PARAM_FIELD_REMOTE_ADDRESS
                            | UcpAbi.UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE
                            | UcpAbi.UCP_EP_PARAM_FIELD_ERR_HANDLER);
            params.set(
                    JAVA_LONG,
                    UcpAbi.EpParams.ADDRESS,
                    scratch.allocateFrom(JAVA_BYTE, peerAddress).address());
            params.set(JAVA_INT, UcpAbi.EpParams.ERR_MODE, UcpAbi.UCP_ERR_HANDLING_MODE_PEER);
            params.set(JAVA_LONG, UcpAbi.EpParams.ERR_HANDLER + UcpAbi.ErrHandler.CB, errorCallback);
            byte status = (byte) ucp.call("ucp_ep_create", worker, params.address(), out.address());
            if (status != UCS_OK) {
                throw new GdaException(
                        ucp + " cannot connect to " + peer + ": " + describe(status) + ". Check that it is"
                                + " running, and choose interfaces that reach each other with GDA_DEVICES."
                                + (ucp.connectsOverLoopback() ? "" : " This release cannot connect over loopback."));
            }
            return out.get(JAVA_LONG, 0);
        }
    }

    /** Drops the endpoint with all that it has not sent. Returns a request if positive. */
    public long disconnect(long endpoint) {
        return ucp.call("ucp_ep_close_nbx", endpoint, closeNow);
    }

    /** Returns whether anything happened. */
    public boolean progress() {
        boolean moved = !shorts.isPosted() && shorts.drain();
        int events = (int) Ucp.call(progress, worker);
        // Messages that came together are taken together, and so share an answer.
        if (events == 1) {
            shorts.take();
        } else if (events != 0) {
            shorts.drain();
        }
        return moved || events != 0;
    }

    /** Sends if UCX can be done with both buffers at once. Returns a status, which is otherwise "no resource". */
    public long sendNow(long endpoint, long header, long headerBytes, long payload, long payloadBytes) {
        if (sendsShorts && payloadBytes == 0 && headerBytes <= ShortMessages.MOST_BYTES) {
            long status = shorts.sendNow(endpoint, header, headerBytes);
            // UCX also says this where its settings never let such a message leave at once.
            if (status != UcpAbi.UCS_ERR_NO_RESOURCE) {
                return status;
            }
        }
        return Ucp.call(send, endpoint, MESSAGE_ID, header, headerBytes, payload, payloadBytes, sendNow);
    }

    /** Returns a status or, if positive, a request that holds both buffers until it is {@link #finished}. */
    public long sendLater(long endpoint, long header, long headerBytes, long payload, long payloadBytes) {
        return Ucp.call(send, endpoint, MESSAGE_ID, header, headerBytes, payload, payloadBytes, sendLater);
    }

    /** Returns the request's status, and frees the request unless that is "in progress". */
    public int finished(long request) {
        byte status = (byte) Ucp.call(checkRequest, request);
        if (status != UcpAbi.UCS_INPROGRESS) {
            abandon(request);
        }
        return status;
    }

    public void abandon(long request) {
        Ucp.call(freeRequest, request);
    }

    /**
     * Prepares for sleeping on the {@link #eventDescriptor}, just after {@link #progress} has found nothing. Returns false if
     * there is work first.
     */
    public boolean arm() {
        return (byte) Ucp.call(arm, worker) == UCS_OK;
    }

    /** Makes the {@link #eventDescriptor} readable. */
    public void signal() {
        Ucp.call(signal, worker);
    }

    public String describe(long status) {
        return ucp.describe((byte) status);
    }

    public void close() {
        shorts.close();
        if (worker != 0) {
            ucp.call("ucp_worker_destroy", worker);
        }
        if (context != 0) {
            ucp.call("ucp_cleanup", context);
        }
        arena.close();
    }

    private void openContext(Map<String, String> configuration, Arena scratch, MemorySegment out) {
        start("ucp_config_read", 0, 0, out.address());
        long config = out.get(JAVA_LONG, 0);
        try {
            configuration.forEach((name, value) -> start(
                    "ucp_config_modify",
                    config,
                    scratch.allocateFrom(name).address(),
                    scratch.allocateFrom(value).address()));
            MemorySegment params = struct(scratch);
            params.set(JAVA_LONG, UcpAbi.Params.FIELD_MASK, UcpAbi.UCP_PARAM_FIELD_FEATURES);
            params.set(
                    JAVA_LONG,
                    UcpAbi.Params.FEATURES,
                    UcpAbi.UCP_FEATURE_TAG | UcpAbi.UCP_FEATURE_AM | UcpAbi.UCP_FEATURE_WAKEUP);
            start("ucp_init_version", 1, Ucp.OLDEST, params.address(), config, out.address());
            context = out.get(JAVA_LONG, 0);
        } finally {
            ucp.call("ucp_config_release", config);
        }
    }

    private void query(MemorySegment attr) {
        attr.set(
                JAVA_LONG,
                UcpAbi.WorkerAttr.FIELD_MASK,
                UcpAbi.UCP_WORKER_ATTR_FIELD_ADDRESS | UcpAbi.UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER);
        start("ucp_worker_query", worker, attr.address());
        long packed = attr.get(JAVA_LONG, UcpAbi.WorkerAttr.ADDRESS);
        address = Libc.memoryAt(packed, attr.get(JAVA_LONG, UcpAbi.WorkerAttr.ADDRESS_LENGTH))
                .toArray(JAVA_BYTE);
        ucp.call("ucp_worker_release_address", worker, packed);
        largestHeader = attr.get(JAVA_LONG, UcpAbi.WorkerAttr.MAX_AM_HEADER);
    }

    private void listen(MemorySegment params) {
        errorCallback = upcall("failed");
        params.set(
                JAVA_LONG,
                UcpAbi.AmHandlerParam.FIELD_MASK,
                UcpAbi.UCP_AM_HANDLER_PARAM_FIELD_ID
                        | UcpAbi.UCP_AM_HANDLER_PARAM_FIELD_FLAGS
                        | UcpAbi.UCP_AM_HANDLER_PARAM_FIELD_CB);
        params.set(JAVA_INT, UcpAbi.AmHandlerParam.ID, MESSAGE_ID);
        params.set(JAVA_INT, UcpAbi.AmHandlerParam.FLAGS, UcpAbi.UCP_AM_FLAG_WHOLE_MSG);
        params.set(JAVA_LONG, UcpAbi.AmHandlerParam.CB, upcall("received"));
        start("ucp_worker_set_am_recv_handler", worker, params.address());
    }

    /** Both callbacks take six words and return one, which covers either C type and needs only one kind of stub. */
    private long upcall(String method) {
        FunctionDescriptor type =
                FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);
        try {
            MethodHandle target = MethodHandles.lookup().bind(this, method, type.toMethodType());
            return Linking.upcall(target, type, arena).address();
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(e.toString(), e);
        }
    }

    /** A failure must not end the drain, or the messages behind this one would be overtaken. */
    private void receivedShort(long header, long bytes) {
        try {
            listener.onMessage(header, bytes, header, 0);
        } catch (Throwable e) {
            LOG.error("Dropped a message from UCX", e);
        }
    }

    // An exception that leaves an upcall ends the JVM, so these two let none out.

    @SuppressWarnings({"UnusedMethod", "UnusedVariable"})
    private long received(long argument, long header, long headerBytes, long payload, long payloadBytes, long param) {
        try {
            shorts.drain();
            // A rendezvous brings no data, and no queue pair sends one.
            if ((ALL.get(JAVA_LONG, param + UcpAbi.AmRecvParam.RECV_ATTR) & UcpAbi.UCP_AM_RECV_ATTR_FLAG_RNDV) == 0) {
                listener.onMessage(header, headerBytes, payload, payloadBytes);
            }
        } catch (Throwable e) {
            LOG.error("Dropped a message from UCX", e);
        }
        return UCS_OK;
    }

    @SuppressWarnings({"UnusedMethod", "UnusedVariable"})
    private long failed(long argument, long endpoint, long status, long unused3, long unused4, long unused5) {
        try {
            shorts.drain();
            listener.onEndpointFailed(endpoint, describe(status));
        } catch (Throwable e) {
            LOG.error("Dropped an error from UCX", e);
        }
        return 0;
    }

    private void start(String function, long... arguments) {
        byte status = (byte) ucp.call(function, arguments);
        if (status != UCS_OK) {
            throw new ProviderUnavailableException(
                    ucp + " does not start: " + function + " says '" + describe(status) + "'.",
                    "Check GDA_DEVICES, GDA_UCX_TRANSPORTS and the UCX_* variables against 'ucx_info -d',"
                            + " and that an interface is up and has an address.");
        }
    }
}
