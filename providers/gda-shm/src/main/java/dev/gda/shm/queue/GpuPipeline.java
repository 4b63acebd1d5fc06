package dev.gda.shm.queue;

import dev.gda.api.GdaException;
import dev.gda.api.os.Libc;
import dev.gda.api.spi.CopyQueue;
import dev.gda.api.spi.GpuSharing;
import dev.gda.shm.agent.Opcode;
import dev.gda.shm.region.LocalRegion;
import dev.gda.shm.region.PeerRegion;
import dev.gda.shm.region.RequestError;
import java.util.Objects;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Keeps many of a queue pair's GPU copies under way at once. The GPU keeps their order, and nobody waits for one: a
 * signal behind them is applied by whichever thread then finds them done, the posting one or the {@link PipelinePoller}.
 *
 * <p>It has the oldest requests of the queue, up to {@link #end}. Those behind are the worker thread's. Thread-safe, but
 * for the calls of the posting thread.
 */
final class GpuPipeline implements PipelinePoller.Polled {
    /** A longer copy by the CPU would hold up the other pipelines. */
    private static final long QUICK_BYTES = 4096;

    private final RequestQueue queue;
    private final DataPath path;
    private final Predicate<WorkRequest> tryOnHost;
    private final ReentrantLock lock = new ReentrantLock();

    // Set by the posting thread, before its first write of end.
    private @Nullable CopyQueue copies;
    private boolean registered;

    private volatile long end;

    /** The GPU has been given the requests from the oldest up to this one. */
    private long started;

    private boolean lastWasGet;

    /** Lists keep their order among themselves, but not with other copies, so the two kinds never run together. */
    private boolean runsLists;

    /** The region whose owner has been told of writes that are under way. Only one can be named at a time. */
    private @Nullable PeerRegion writing;

    /** {@code tryOnHost} carries out a request that needs no GPU, and returns false if it cannot start yet. */
    GpuPipeline(RequestQueue queue, DataPath path, Predicate<WorkRequest> tryOnHost) {
        this.queue = queue;
        this.path = path;
        this.tryOnHost = tryOnHost;
    }

    long end() {
        return end;
    }

    /** Posting thread: queues the next request if it belongs here, and returns whether. */
    @SuppressWarnings("NonAtomicVolatileUpdate") // one writer
    boolean tryAdd(WorkRequest request) {
        boolean idle = queue.finished == queue.queued;
        if (!(idle || end == queue.queued) || !(isForGpu(request) || (!idle && isQuick(request))) || !path.isOpen()) {
            return false;
        }
        if (!registered) {
            registered = PipelinePoller.INSTANCE.tryAdd(this);
        }
        if (registered) {
            end = queue.queued + 1; // first, so that the worker thread never takes it for one of its own
            queue.queued++;
            poll();
            PipelinePoller.INSTANCE.wake();
        }
        return registered;
    }

    @Override
    public boolean isBusy() {
        return queue.finished < end && queue.error == null && !path.isHalted();
    }

    @Override
    public boolean poll() {
        if (!isBusy() || !lock.tryLock()) {
            return false;
        }
        long before = started + queue.finished;
        try {
            if (isBusy()) {
                started = Math.max(started, queue.finished); // past what the worker thread has done
                // Read while one is unfinished. After that, requests for the worker thread can come in between.
                long last = Math.min(end, queue.queued);
                retire();
                startUpTo(last);
            }
            return started + queue.finished != before;
        } catch (RuntimeException e) {
            abandon();
            queue.error = e.getClass() == GdaException.class ? GpuCopies.failed(e) : RequestError.of(e);
            return true;
        } finally {
            lock.unlock();
        }
    }

    /** Call it after {@link DataPath#halt}. Once it returns, the GPU touches no memory for this queue pair. */
    void halt() {
        lock.lock();
        try {
            abandon();
        } finally {
            lock.unlock();
        }
    }

    void close() {
        PipelinePoller.INSTANCE.remove(this);
    }

    private boolean isForGpu(WorkRequest request) {
        LocalRegion local = request.local;
        GpuSharing.Shared remote = request.remote == null ? null : request.remote.gpu;
        if (local == null || remote == null || request.opcode.isAtomic()) {
            return false;
        }
        if (copies == null) {
            copies = remote.newQueue();
        }
        return copies.reaches(remote)
                && (local.gpu != null
                        ? copies.reaches(local.gpu)
                        : request.opcode == Opcode.PUT && request.bytes <= CopyQueue.WORD_BYTES && local.plain != null);
    }

    private static boolean isQuick(WorkRequest request) {
        return request.opcode == Opcode.SEND
                || (request.remote != null
                        && request.remote.mapped != null
                        && (request.local == null || request.local.plain != null)
                        && (request.opcode.isAtomic() || request.bytes <= QUICK_BYTES));
    }

    @SuppressWarnings("NonAtomicVolatileUpdate") // under the lock
    private void retire() {
        long reached = queue.finished < started && !runsLists
                ? Objects.requireNonNull(copies).completed()
                : 0;
        while (queue.finished < started) {
            WorkRequest request = queue.get(queue.finished);
            if (runsLists ? !Objects.requireNonNull(request.list).isDone() : request.mark > reached) {
                return;
            }
            PeerRegion remote = Objects.requireNonNull(request.remote);
            if (request.opcode == Opcode.GET && DataPath.wasOvertaken(remote)) {
                throw RequestError.deregistered(remote.key()); // abandon wipes it, once those behind it have stopped
            }
            request.pieces = null;
            Objects.requireNonNull(request.local).memory.drop();
            if (queue.finished + 1 == started) {
                endWrite(); // first, since the posting thread writes by itself once all have finished
            }
            queue.finished++;
        }
    }

    @SuppressWarnings("NonAtomicVolatileUpdate") // under the lock
    private void startUpTo(long last) {
        for (; started < last; started++) {
            WorkRequest request = queue.get(started);
            boolean first = started == queue.finished;
            if (request.remote != null && request.remote.gpu != null) {
                if (!tryStart(request, request.remote, first)) {
                    return;
                }
            } else if (first && tryOnHost.test(request)) {
                queue.finished++;
            } else {
                return;
            }
        }
    }

    /** A request fails in its turn, so one that cannot start is tried again once it is the first. */
    private boolean tryStart(WorkRequest request, PeerRegion remote, boolean first) {
        boolean isGet = request.opcode == Opcode.GET;
        boolean isList = request.pieces != null;
        if ((!isGet && writing != null && !writing.equals(remote)) || (!first && isList != runsLists)) {
            return false;
        }
        runsLists = isList;
        LocalRegion local = Objects.requireNonNull(request.local);
        boolean held = false;
        try {
            local.memory.hold();
            held = true;
            writing = isGet ? writing : remote;
            if (isGet ? path.beginRead(remote) : path.beginWrite(remote)) {
                if (isList) {
                    request.list = GpuCopies.startList(request, local, remote);
                } else {
                    request.mark = start(request, local, remote);
                }
                return true;
            }
        } catch (RuntimeException e) {
            if (first) {
                release(held, local);
                throw e;
            }
        }
        release(held, local);
        if (first) {
            endWrite();
        }
        return false;
    }

    private static void release(boolean held, LocalRegion local) {
        if (held) {
            local.memory.drop();
        }
    }

    private long start(WorkRequest request, LocalRegion local, PeerRegion remote) {
        CopyQueue gpu = Objects.requireNonNull(copies);
        GpuSharing.Shared theirs = Objects.requireNonNull(remote.gpu);
        boolean isGet = request.opcode == Opcode.GET;
        if (!isGet || !lastWasGet || request.fenced) {
            gpu.fence();
        }
        long here = request.localAddress - local.address;
        long there = request.remoteAddress - remote.address;
        long mark = local.gpu == null
                ? gpu.store(theirs, there, Libc.memoryAt(request.localAddress, request.bytes))
                : isGet
                        ? gpu.copy(local.gpu, here, theirs, there, request.bytes)
                        : gpu.copy(theirs, there, local.gpu, here, request.bytes);
        lastWasGet = isGet;
        return mark;
    }

    /** Waits out the copies that are under way, and counts none of them. Any of the gets may have been overtaken. */
    private void abandon() {
        try {
            if (queue.finished < started && runsLists) {
                Objects.requireNonNull(queue.get(started - 1).list).await();
            } else if (queue.finished < started) {
                Objects.requireNonNull(copies).await();
            }
        } catch (GdaException _) {
            // A GPU that has failed touches no memory.
        }
        while (started > queue.finished) {
            WorkRequest request = queue.get(--started);
            try {
                GpuCopies.end(path, request);
            } catch (RequestError | GdaException | IllegalStateException _) {
                // It fails with the queue pair in any case.
            } finally {
                Objects.requireNonNull(request.local).memory.drop();
            }
        }
        endWrite();
    }

    private void endWrite() {
        if (writing != null) {
            writing = null;
            path.endWrite();
        }
    }
}
