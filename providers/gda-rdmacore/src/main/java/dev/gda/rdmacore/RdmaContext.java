package dev.gda.rdmacore;

import dev.gda.api.Capabilities;
import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.base.Import;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.NativeLibrary;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.api.wire.WireReader;
import java.lang.foreign.MemorySegment;

/**
 * An open port with its protection domain. Verbs objects are plain addresses, which their owner destroys before closing
 * this. Thread-safe.
 */
public final class RdmaContext implements AutoCloseable {
    final KernelDoorbells doorbells;

    private final RdmaLibrary verbs;
    private final long context;
    private final Port port;
    private final Settings settings;
    private final long domain;
    private final AsyncEvents events;
    private final FileWatcher files = new FileWatcher();
    private final RetiredKeys retiredKeys = new RetiredKeys();

    RdmaContext(RdmaLibrary verbs, long context, Port port, Settings settings) {
        this.verbs = verbs;
        this.context = context;
        this.port = port;
        this.settings = settings;
        this.doorbells = new KernelDoorbells(port.name());
        this.events = new AsyncEvents(verbs, context, port);
        try {
            domain = created(verbs.call("ibv_alloc_pd", context), "a protection domain");
        } catch (GdaException e) {
            throw new ProviderUnavailableException(String.valueOf(e.getMessage()), "Or use another device.", e);
        }
    }

    /** Returns libibverbs. */
    public RdmaLibrary library() {
        return verbs;
    }

    /** Returns the {@code ibv_context}. */
    public long context() {
        return context;
    }

    /** Returns the {@code ibv_pd} in which memory is registered. */
    public long domain() {
        return domain;
    }

    /** Returns the address of one of the driver's data-path functions, which {@link Ibv.Context} lists. */
    public long operation(Field function) {
        return function.read(context);
    }

    /** Returns the path of the driver's library that libibverbs has chosen for this device. */
    public String driverFile() {
        return NativeLibrary.fileAt(operation(Ibv.Context.OPS__POST_SEND));
    }

    /** Returns what the device says of itself. */
    public Nic nic() {
        return port.nic;
    }

    /** Returns the port's name, as {@link RdmaPorts#best} gives it. */
    public String name() {
        return port.name();
    }

    /** Returns whether the port is RoCE, and not InfiniBand. */
    public boolean isEthernet() {
        return port.ethernet;
    }

    /** Returns what the NIC advertises. Whether it reaches a GPU shows only when such memory is registered. */
    public Capabilities capabilities(int inlineLimit) {
        return Capabilities.of(inlineLimit, port.largestMessage, port.nic.atomics())
                .withGpuMemory(true)
                .withOrdersAtomics(true);
    }

    /**
     * Registers host memory, a dma-buf, or GPU memory by its address. A mapped file is deregistered within about a
     * millisecond if it shrinks or, being mapped read-only, changes; a later descriptor gives what it then holds.
     */
    public Registration register(LocalMemory memory) {
        return new MemoryRegion(verbs, domain, port, files, retiredKeys, memory);
    }

    /** Reads what a peer's {@link #register} described. */
    public static Import importMemory(WireReader in) {
        int rkey = in.getInt();
        return () -> rkey;
    }

    /** Returns an {@code ibv_cq}. */
    public long createCompletionQueue(int entries) {
        return created(
                verbs.call("ibv_create_cq", context, entries, 0, 0, 0),
                "a completion queue of " + entries + " entries");
    }

    /** Frees an {@code ibv_cq}. */
    public void destroyCompletionQueue(long queue) {
        destroyed(verbs.call("ibv_destroy_cq", queue), "a completion queue");
    }

    /**
     * Fills a zeroed {@link Ibv.QpInitAttr} for a reliable connection with one scatter entry per WQE, and returns it.
     * Creation writes the sizes that it granted back into it.
     */
    public static MemorySegment queuePairAttributes(
            MemorySegment attributes,
            long sendCompletions,
            long receiveCompletions,
            int requests,
            int receives,
            int inlineBytes) {
        Ibv.QpInitAttr.SEND_CQ.set(attributes, sendCompletions);
        Ibv.QpInitAttr.RECV_CQ.set(attributes, receiveCompletions);
        Ibv.QpInitAttr.CAP__MAX_SEND_WR.set(attributes, requests);
        Ibv.QpInitAttr.CAP__MAX_RECV_WR.set(attributes, receives);
        Ibv.QpInitAttr.CAP__MAX_SEND_SGE.set(attributes, 1);
        Ibv.QpInitAttr.CAP__MAX_RECV_SGE.set(attributes, 1);
        Ibv.QpInitAttr.CAP__MAX_INLINE_DATA.set(attributes, inlineBytes);
        Ibv.QpInitAttr.QP_TYPE.set(attributes, Ibv.QPT_RC);
        return attributes;
    }

    /** Returns an {@code ibv_qp} in {@link #domain}, or in a parent domain of it. */
    public long createQueuePair(long inDomain, MemorySegment attributes) {
        String what = "a reliable queue pair for " + Ibv.QpInitAttr.CAP__MAX_SEND_WR.get(attributes)
                + " requests of " + Ibv.QpInitAttr.CAP__MAX_INLINE_DATA.get(attributes) + " inline bytes and "
                + Ibv.QpInitAttr.CAP__MAX_RECV_WR.get(attributes) + " receives (a queue holds at most "
                + port.nic.deepestQueue() + ")";
        return created(verbs.call("ibv_create_qp", inDomain, attributes.address()), what);
    }

    /** Frees an {@code ibv_qp}. */
    public void destroyQueuePair(long queuePair) {
        destroyed(verbs.call("ibv_destroy_qp", queuePair), "a queue pair");
    }

    /** Readies a new queue pair for receives, and returns what connects it. */
    public RcConnection prepare(long queuePair) {
        return new RcConnection(
                port,
                events,
                settings,
                queuePair,
                (int) Ibv.Qp.QP_NUM.read(queuePair),
                (qp, attributes, mask) -> verbs.call("ibv_modify_qp", qp, attributes, mask),
                verbs);
    }

    /** As {@link #prepare(long)}, for a vendor that has its own {@code ibv_modify_qp}. Its state is never queried. */
    public RcConnection prepare(long queuePair, RcConnection.Modifier modifier) {
        return prepare(queuePair, (int) Ibv.Qp.QP_NUM.read(queuePair), modifier);
    }

    /** As {@link #prepare(long, RcConnection.Modifier)}, for a queue pair that is no {@code ibv_qp}. */
    public RcConnection prepare(long queuePair, int number, RcConnection.Modifier modifier) {
        return new RcConnection(port, events, settings, queuePair, number, modifier, null);
    }

    /** Returns the pointer that a call made, or explains why it is null. */
    public long created(RdmaLibrary.Result result, String what) {
        if (result.value() == 0) {
            throw RdmaErrors.refused(
                    "create " + what + " on " + name(),
                    result.errno(),
                    "Use fewer or shallower queues, and look for the driver's complaint in 'dmesg'.");
        }
        return result.value();
    }

    /** Checks the status of a call that frees something. */
    public void destroyed(RdmaLibrary.Result result, String what) {
        RdmaErrors.requireFreed(result, what + " on " + name());
    }

    /** Call it once. */
    @Override
    public void close() {
        new Cleanup()
                .run(files::close)
                .run(events::close)
                .run(() -> destroyed(verbs.call("ibv_dealloc_pd", domain), "the protection domain"))
                .run(() -> destroyed(verbs.call("ibv_close_device", context), "the device context"))
                .finish();
    }
}
