package dev.gda.shm.queue;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.PieceList;
import dev.gda.api.Status;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.MemoryFaultException;
import dev.gda.api.base.RegionTable;
import dev.gda.api.concurrent.RunningClock;
import dev.gda.api.os.Threads;
import dev.gda.api.os.Ticket;
import dev.gda.shm.agent.AgentClient;
import dev.gda.shm.agent.Opcode;
import dev.gda.shm.region.LocalRegion;
import dev.gda.shm.region.PeerRegion;
import dev.gda.shm.region.RequestError;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Carries out a queue pair's requests in order on a thread of its own, as a NIC would, when they need the target's agent
 * or the GPU, or cannot start yet. So a post never waits for the peer. The thread and its queue come with the first such
 * request. Copies within GPU memory, and the signals behind them, go to a {@link GpuPipeline} instead.
 */
final class AsyncWorker {
    /** A NIC retries for a while too, which forgives a post that just beats the peer's connect. */
    private static final long CONNECT_PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(5);

    private static final long RETRY_NANOS = TimeUnit.MICROSECONDS.toNanos(100);
    private static final long PIPELINE_NANOS = TimeUnit.MICROSECONDS.toNanos(10);

    /** Without a connection to keep, the thread ends after being idle for this long. */
    private static final long LINGER_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private final DataPath path;
    private final MessageRings messages;
    private final DeviceResources device;
    private final Ticket agentTicket;
    private final RequestQueue queue;
    private final GpuPipeline pipeline;

    /** Held while local memory is touched other than through the agent's socket, so that {@link #halt} waits. */
    private final Object step = new Object();

    private final MemorySegment result = MemorySegment.ofArray(new long[1]);
    private @Nullable LocalRegion inlineData;
    private volatile @Nullable Thread thread;
    private @Nullable AgentClient agent;

    /** The posting thread's: false only if it has seen all requests finished. */
    private boolean busy;

    private boolean fenceDue;
    private @Nullable PieceList listDue;

    AsyncWorker(DeviceResources device, DataPath path, MessageRings messages, Ticket agent, int depth) {
        this.device = device;
        this.path = path;
        this.messages = messages;
        this.agentTicket = agent;
        this.queue = new RequestQueue(depth);
        this.pipeline = new GpuPipeline(queue, path, this::tryOnHost);
    }

    /** Tells whether the posting thread may carry out a request itself. */
    boolean isIdle() {
        if (busy && queue.finished == queue.queued) {
            busy = false;
        }
        return !busy;
    }

    /** Returns the number of the oldest request that is not finished, or the largest number if none. */
    long firstUnfinished() {
        long done = queue.finished;
        return done == queue.queued ? Long.MAX_VALUE : queue.get(done).number;
    }

    /** Takes the GPU's copies further, for a caller who is waiting for them anyway. */
    void poll() {
        if (busy) {
            pipeline.poll();
        }
    }

    /** Returns why {@link #firstUnfinished} will never finish, if so. */
    @Nullable
    RequestError error() {
        return queue.error;
    }

    void transfer(Opcode opcode, long number, LocalRegion local, long at, PeerRegion remote, long to, long bytes) {
        next(opcode, number, local, at, remote, to).bytes = bytes;
        submit();
    }

    /** Keeps the next get from running beside those before it. */
    void fence() {
        fenceDue = true;
    }

    /** Has the next transfer, which is between GPUs, move these pieces from its addresses on, and nothing else. */
    void attach(@Nullable PieceList pieces) {
        listDue = pieces;
    }

    void inline(long number, MemorySegment source, long offset, PeerRegion remote, long to, int bytes) {
        long at = inlineAddress();
        Objects.requireNonNull(inlineData).write(source, offset, at, bytes);
        transfer(Opcode.PUT, number, inlineData, at, remote, to, bytes);
    }

    void putLong(long number, long value, PeerRegion remote, long to) {
        long at = inlineAddress();
        Objects.requireNonNull(inlineData).writeLong(at, value);
        transfer(Opcode.PUT, number, inlineData, at, remote, to, Long.BYTES);
    }

    void atomic(
            Opcode opcode,
            long number,
            @Nullable LocalRegion result,
            long at,
            PeerRegion remote,
            long to,
            long expected,
            long value) {
        WorkRequest request = next(opcode, number, result, at, remote, to);
        request.expected = expected;
        request.value = value;
        submit();
    }

    void send(long number, long count) {
        next(Opcode.SEND, number, null, 0, null, 0).value = count;
        submit();
    }

    /** Queues a request that moves nothing, and that fails if there is an error. */
    void nothing(long number, @Nullable RequestError why) {
        next(Opcode.NOP, number, null, 0, null, 0).error = why;
        submit();
    }

    /** Call it after {@link DataPath#halt}. Once it returns, the worker writes no local memory and sends none. */
    void halt() {
        pipeline.halt();
        synchronized (step) {
            if (agent != null) {
                agent.cut();
            }
            Thread running = thread;
            if (running != null) {
                running.interrupt();
            }
        }
    }

    void close() {
        pipeline.close();
        Thread running;
        synchronized (step) {
            running = thread;
        }
        if (running != null) {
            Threads.join(running);
        }
    }

    /** Returns where the next request's inline data goes. */
    private long inlineAddress() {
        if (inlineData == null) {
            MemorySegment buffer =
                    Arena.ofAuto().allocate((long) queue.depth * DeviceResources.INLINE_LIMIT, Long.BYTES);
            inlineData = new LocalRegion(device.regions(), new RegionTable<>(), new LocalMemory(buffer, Access.NONE));
        }
        return inlineData.address + (long) queue.slot(queue.queued) * DeviceResources.INLINE_LIMIT;
    }

    private WorkRequest next(
            Opcode opcode, long number, @Nullable LocalRegion local, long at, @Nullable PeerRegion remote, long to) {
        WorkRequest request = queue.next();
        request.opcode = opcode;
        request.number = number;
        request.local = local;
        request.localAddress = at;
        request.remote = remote;
        request.remoteAddress = to;
        request.pieces = listDue;
        request.fenced = fenceDue;
        fenceDue = false;
        return request;
    }

    /** Stores {@link RequestQueue#queued}, then loads {@link #thread}; {@link #tryRetire} does the reverse, so one sees the other. */
    @SuppressWarnings("NonAtomicVolatileUpdate") // one writer
    private void submit() {
        WorkRequest request = queue.get(queue.queued);
        if (isInProcess(request) && isIdle() && path.isOpen()) {
            inProcess(request);
            return;
        }
        busy = true;
        if (pipeline.tryAdd(request)) {
            return;
        }
        queue.queued++;
        if (thread == null) {
            synchronized (step) {
                if (thread == null && queue.error == null && !path.isHalted()) {
                    start();
                }
            }
        }
        LockSupport.unpark(thread);
    }

    private void start() {
        try {
            thread = Threads.startDaemon("gda-shm-worker", this::run);
        } catch (GdaException atALimit) {
            queue.error = new RequestError(Status.GENERAL, String.valueOf(atALimit.getMessage()));
        }
    }

    @SuppressWarnings("NonAtomicVolatileUpdate") // one writer
    private void run() {
        try {
            while (!path.isHalted() && queue.error == null) {
                long oldest = queue.finished;
                // Read once, and before the pipeline's end, which is set first: then a request has one owner.
                boolean any = oldest != queue.queued;
                if (any && oldest < pipeline.end()) {
                    awaitPipeline();
                } else if (any) {
                    carryOut(queue.get(oldest));
                    queue.finished++;
                } else if (agent != null) {
                    LockSupport.park();
                } else if (tryRetire()) {
                    return;
                }
            }
        } catch (RuntimeException e) {
            queue.error = RequestError.of(e);
        }
        if (agent != null) {
            agent.close();
        }
    }

    private void awaitPipeline() {
        if (pipeline.end() >= queue.queued) {
            LockSupport.parkNanos(LINGER_NANOS); // a request for this thread ends that
        } else if (!pipeline.poll()) {
            LockSupport.parkNanos(PIPELINE_NANOS);
        }
    }

    /** For the pipeline, once all before the request has finished. */
    private boolean tryOnHost(WorkRequest request) {
        if (request.remote != null) {
            return tryDirectly(request, request.remote);
        }
        boolean open = path.isOpen();
        if (open) {
            messages.publish(request.value);
        }
        return open;
    }

    private boolean tryRetire() {
        long start = System.nanoTime();
        LockSupport.parkNanos(LINGER_NANOS);
        if (System.nanoTime() - start < LINGER_NANOS) {
            return false;
        }
        synchronized (step) {
            thread = null;
            if (queue.finished != queue.queued) {
                thread = Thread.currentThread();
            }
            return thread == null;
        }
    }

    private void carryOut(WorkRequest request) {
        if (request.error != null) {
            throw request.error;
        }
        for (long start = RunningClock.nanos(); !path.isOpen(); LockSupport.parkNanos(RETRY_NANOS)) {
            if (RunningClock.nanos() - start > CONNECT_PATIENCE_NANOS) {
                throw RequestError.peerLost("has not connected its queue pair; post only once both sides have");
            }
        }
        PeerRegion remote = request.remote;
        if (request.opcode == Opcode.SEND) {
            messages.publish(request.value);
        } else if (remote != null
                && (remote.mapped != null || isInProcess(request) || GpuCopies.handles(request, remote))) {
            while (!tryDirectly(request, remote)) {
                LockSupport.parkNanos(RETRY_NANOS); // until the owner closes the suspended region, or gives that up
            }
        } else if (remote != null) {
            throughAgent(request, remote);
        }
    }

    private boolean tryDirectly(WorkRequest request, PeerRegion remote) {
        LocalRegion local = request.local;
        synchronized (step) {
            if (local != null) {
                local.memory.hold();
            }
            try {
                if (isInProcess(request)) {
                    requireNotHalted();
                    inProcess(request);
                    return true;
                }
                return GpuCopies.handles(request, remote)
                        ? GpuCopies.carryOut(path, request, remote)
                        : onMapped(request, remote, Objects.requireNonNull(remote.mapped));
            } finally {
                if (local != null) {
                    local.memory.drop();
                }
            }
        }
    }

    private boolean onMapped(WorkRequest request, PeerRegion remote, MemorySegment mapped) {
        LocalRegion local = request.local;
        long at = request.localAddress;
        long to = request.remoteAddress;
        return switch (request.opcode) {
            case GET -> path.get(Objects.requireNonNull(local), at, remote, mapped, to, request.bytes);
            case PUT -> path.put(Objects.requireNonNull(local), at, remote, mapped, to, request.bytes);
            default ->
                path.atomic(
                        request.opcode == Opcode.ADD, local, at, remote, mapped, to, request.expected, request.value);
        };
    }

    /** Ranks that are threads need no agent, which would take two threads and two sockets for each pair of them. */
    private boolean isInProcess(WorkRequest request) {
        return request.remote != null
                && request.remote.inProcess != null
                && device.attaches()
                && (request.local == null || request.local.plain != null);
    }

    private static void inProcess(WorkRequest request) {
        PeerRegion remote = Objects.requireNonNull(request.remote);
        LocalMemory target = Objects.requireNonNull(remote.inProcess);
        LocalRegion local = request.local;
        long to = request.remoteAddress;
        VarHandle.fullFence(); // keeps this request behind the one before it
        try {
            if (request.opcode.isAtomic()) {
                long old = request.opcode == Opcode.ADD
                        ? target.fetchAdd(to, request.value)
                        : target.compareSwap(to, request.expected, request.value);
                if (local != null) {
                    local.writeLong(request.localAddress, old);
                }
                return;
            }
            MemorySegment plain = Objects.requireNonNull(Objects.requireNonNull(local).plain);
            if (request.opcode == Opcode.PUT) {
                target.write(plain, request.localAddress - local.address, to, request.bytes);
            } else {
                target.read(to, plain, request.localAddress - local.address, request.bytes);
            }
        } catch (MemoryFaultException gone) {
            throw RequestError.deregistered(remote.key());
        }
    }

    private void throughAgent(WorkRequest request, PeerRegion remote) {
        if (remote.isDeregistered()) {
            throw RequestError.deregistered(remote.key());
        }
        AgentClient client = agent == null ? connect() : agent;
        LocalRegion local = request.local;
        long at = request.localAddress;
        long to = request.remoteAddress;
        switch (request.opcode) {
            case GET -> client.get(Objects.requireNonNull(local), at, remote, to, request.bytes);
            case PUT -> client.put(Objects.requireNonNull(local), at, remote, to, request.bytes);
            default -> {
                result.set(JAVA_LONG, 0, client.atomic(request.opcode, remote, to, request.expected, request.value));
                synchronized (step) {
                    requireNotHalted();
                    if (local != null) {
                        local.memory.write(result, 0, at, Long.BYTES);
                    }
                }
            }
        }
    }

    private AgentClient connect() {
        AgentClient client;
        try {
            client = new AgentClient(agentTicket, device.liveness());
        } catch (GdaException e) {
            throw RequestError.peerLost("cannot be asked for its own memory. " + e.getMessage());
        }
        synchronized (step) {
            agent = client;
            requireNotHalted();
        }
        return client;
    }

    private void requireNotHalted() {
        if (path.isHalted()) {
            throw RequestError.halted();
        }
    }
}
