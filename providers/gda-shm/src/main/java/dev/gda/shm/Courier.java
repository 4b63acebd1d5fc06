package dev.gda.shm;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.GdaException;
import dev.gda.api.Status;
import dev.gda.api.os.MappedFiles;
import dev.gda.api.os.Poll;
import dev.gda.api.os.Threads;
import dev.gda.api.os.Ticket;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Carries out a queue pair's requests in order on a thread of its own, as a NIC would, when some need the owner's
 * {@link Helpers}. So a post never waits for the peer. The thread and its queue come with the first such request.
 */
final class Courier {
    private final Route route;
    private final Messages messages;
    private final Ticket help;
    private final Duration liveness;
    private final int depth;
    private final Object steps = new Object();

    private Errand[] errands = new Errand[0];
    private MemorySegment inlineData = MemorySegment.NULL;
    private MemorySegment header = MemorySegment.NULL;
    private @Nullable Thread thread;
    private @Nullable Stream stream;

    /** The posting thread's: false only if it has seen all errands finished. */
    private boolean busy;

    private volatile long queued;
    private volatile long finished;
    private volatile @Nullable Refusal refusal;

    Courier(Route route, Messages messages, Ticket help, Duration liveness, int depth) {
        this.route = route;
        this.messages = messages;
        this.help = help;
        this.liveness = liveness;
        this.depth = depth;
    }

    /** Tells whether the posting thread may carry out a request itself. */
    boolean isIdle() {
        if (busy && finished == queued) {
            busy = false;
        }
        return !busy;
    }

    /** Returns the number of the oldest request that the courier has not finished, or the largest number if none. */
    long firstUnfinished() {
        long done = finished;
        return done == queued ? Long.MAX_VALUE : errands[slot(done)].request;
    }

    /** Returns why {@link #firstUnfinished} will never finish, if so. */
    @Nullable
    Refusal refusal() {
        return refusal;
    }

    void transfer(Errand.Kind kind, long request, LocalRegion local, long at, PeerRegion remote, long to, long bytes) {
        next(kind, request, local, at, remote, to).bytes = bytes;
        submit();
    }

    void inline(long request, MemorySegment source, long offset, PeerRegion remote, long to, int bytes) {
        long at = (long) slot(queued) * ShmDevice.INLINE_LIMIT;
        next(Errand.Kind.PUT, request, null, at, remote, to).bytes = bytes;
        MemorySegment.copy(source, offset, inlineData, at, bytes);
        submit();
    }

    void word(
            Errand.Kind kind,
            long request,
            @Nullable LocalRegion result,
            long at,
            PeerRegion remote,
            long to,
            long expected,
            long value) {
        Errand errand = next(kind, request, result, at, remote, to);
        errand.expected = expected;
        errand.value = value;
        submit();
    }

    void send(long request, long count) {
        next(Errand.Kind.SEND, request, null, 0, null, 0).value = count;
        submit();
    }

    void refuse(long request, Refusal why) {
        next(Errand.Kind.REFUSE, request, null, 0, null, 0).refusal = why;
        submit();
    }

    /** Call it after {@link Route#halt}. Once it returns, the courier touches no local memory. */
    void halt() {
        synchronized (steps) {
            if (stream != null) {
                stream.cut();
            }
            if (thread != null) {
                thread.interrupt();
            }
        }
    }

    void close() {
        Thread started;
        synchronized (steps) {
            started = thread;
        }
        if (started != null) {
            Threads.join(started);
        }
    }

    private Errand next(
            Errand.Kind kind,
            long request,
            @Nullable LocalRegion local,
            long at,
            @Nullable PeerRegion remote,
            long to) {
        if (errands.length == 0) {
            start();
        }
        Errand errand = errands[slot(queued)];
        errand.kind = kind;
        errand.request = request;
        errand.local = local;
        errand.localAddress = at;
        errand.remote = remote;
        errand.remoteAddress = to;
        return errand;
    }

    @SuppressWarnings("NonAtomicVolatileUpdate") // one writer
    private void submit() {
        busy = true;
        queued++;
        LockSupport.unpark(thread);
    }

    private int slot(long count) {
        return (int) (count % depth);
    }

    private void start() {
        inlineData = Arena.ofAuto().allocate((long) depth * ShmDevice.INLINE_LIMIT);
        header = Arena.ofAuto().allocate(Errand.REQUEST_BYTES, Long.BYTES);
        Errand[] slots = new Errand[depth];
        for (int i = 0; i < depth; i++) {
            slots[i] = new Errand();
        }
        synchronized (steps) {
            if (!route.isHalted()) {
                thread = Threads.startDaemon("gda-shm-courier", this::run);
            }
        }
        errands = slots;
    }

    @SuppressWarnings("NonAtomicVolatileUpdate") // one writer
    private void run() {
        try {
            while (!route.isHalted()) {
                if (finished == queued) {
                    LockSupport.park();
                } else {
                    carryOut(errands[slot(finished)]);
                    MappedFiles.raiseFault();
                    finished++;
                }
            }
        } catch (Refusal e) {
            refusal = e;
        } catch (GdaException e) {
            refusal = Refusal.peerLost("cannot be asked for help. " + e.getMessage());
        } catch (RuntimeException | InternalError e) {
            refusal = new Refusal(Status.LOCAL_PROTECTION, "memory went away under the request: " + e.getMessage());
        } finally {
            if (stream != null) {
                stream.close();
            }
        }
    }

    private void carryOut(Errand errand) {
        PeerRegion remote = errand.remote;
        if (errand.kind == Errand.Kind.REFUSE) {
            throw Objects.requireNonNull(errand.refusal);
        } else if (remote == null) {
            route.requireOpen();
            messages.publish(errand.value);
        } else if (GpuAccess.handles(errand, remote)) {
            route.requireOpen();
            synchronized (steps) {
                GpuAccess.carryOut(route, errand, remote, inlineData);
            }
        } else if (remote.memory != null) {
            route.requireOpen();
            synchronized (steps) {
                onMapped(errand, remote, remote.memory);
            }
        } else {
            route.requireOpen(remote);
            throughOwner(errand, remote);
        }
    }

    private void onMapped(Errand errand, PeerRegion remote, MemorySegment mapped) {
        LocalRegion local = errand.local;
        long at = errand.localAddress;
        long to = errand.remoteAddress;
        switch (errand.kind) {
            case PUT_WORD -> route.putLong(errand.value, remote, mapped, to);
            case GET -> route.get(Objects.requireNonNull(local), at, remote, mapped, to, errand.bytes);
            case PUT -> {
                MemorySegment source = local == null ? inlineData : local.memory;
                route.put(source, local == null ? at : at - local.address, remote, mapped, to, errand.bytes);
            }
            default -> {
                boolean add = errand.kind == Errand.Kind.ADD;
                deliver(errand, route.atomic(add, remote, mapped, to, errand.expected, errand.value));
            }
        }
    }

    private void throughOwner(Errand errand, PeerRegion remote) {
        Stream owner = stream == null ? connect() : stream;
        LocalRegion local = errand.local;
        Errand.Kind kind = errand.kind;
        long value = errand.value;
        if (kind == Errand.Kind.PUT && errand.bytes == Long.BYTES && local != null) {
            kind = Errand.Kind.PUT_WORD; // the kernel's copy need not land a word whole
            value = loadWord(local, errand.localAddress);
        }
        header.set(JAVA_LONG, Errand.KIND, kind.code);
        header.set(JAVA_LONG, Errand.KEY, remote.ownerKey);
        header.set(JAVA_LONG, Errand.SECRET_HIGH, remote.secretHigh);
        header.set(JAVA_LONG, Errand.SECRET_LOW, remote.secretLow);
        header.set(JAVA_LONG, Errand.ADDRESS, errand.remoteAddress);
        header.set(JAVA_LONG, Errand.BYTES, errand.bytes);
        header.set(JAVA_LONG, Errand.EXPECTED, errand.expected);
        header.set(JAVA_LONG, Errand.VALUE, value);
        owner.write(header, 0, Errand.REQUEST_BYTES);
        if (kind == Errand.Kind.PUT && local == null) {
            owner.write(inlineData, errand.localAddress, errand.bytes);
        } else if (kind == Errand.Kind.PUT) {
            move(owner, true, errand);
        } else if (kind == Errand.Kind.GET) {
            awaitAnswer(owner, remote);
            move(owner, false, errand);
        }
        long result = awaitAnswer(owner, remote);
        if (kind.right == Extent.ATOMIC) {
            deliver(errand, result);
        }
    }

    private Stream connect() {
        int patience = liveness.isZero() ? Poll.FOR_EVER : Math.clamp(liveness.toMillis(), 1, Integer.MAX_VALUE);
        Stream opened = new Stream(help.connect("the peer's own memory", liveness), patience);
        synchronized (steps) {
            stream = opened;
            requireNotHalted();
        }
        return opened;
    }

    private static void move(Stream owner, boolean out, Errand errand) {
        if (owner.move(out, errand.local, errand.localAddress, errand.bytes) < errand.bytes) {
            throw new Refusal(Status.LOCAL_PROTECTION, "the local region was closed before the request completed");
        }
    }

    private long awaitAnswer(Stream owner, PeerRegion remote) {
        owner.read(header, Errand.ANSWER_BYTES);
        if (header.get(JAVA_LONG, Errand.VERDICT) != Errand.DONE) {
            throw remote.isRegistered()
                    ? new Refusal(
                            Status.REMOTE_ACCESS,
                            "the owner denies access with remote key " + remote.key
                                    + "; it may have freed the memory, or cut a mapped file short")
                    : Refusal.deregistered(remote.key);
        }
        return header.get(JAVA_LONG, Errand.RESULT);
    }

    private long loadWord(LocalRegion local, long address) {
        synchronized (steps) {
            requireNotHalted();
            local.requireUsable();
            long word = local.memory.get(JAVA_LONG_UNALIGNED, address - local.address);
            local.raiseFault();
            return word;
        }
    }

    private void deliver(Errand errand, long old) {
        LocalRegion result = errand.local;
        if (result != null) {
            synchronized (steps) {
                requireNotHalted();
                result.requireUsable();
                result.memory.set(JAVA_LONG, errand.localAddress - result.address, old);
            }
        }
    }

    private void requireNotHalted() {
        if (route.isHalted()) {
            throw Refusal.halted();
        }
    }
}
