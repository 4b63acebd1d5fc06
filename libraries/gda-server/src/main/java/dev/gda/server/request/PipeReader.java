package dev.gda.server.request;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Threads;
import dev.gda.server.poll.PollLoop;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** The thread that reads all of a node's shared pipes. It stays awake for a moment after each frame. Thread-safe. */
public final class PipeReader implements AutoCloseable {
    private static final long SPIN_NANOS = TimeUnit.MICROSECONDS.toNanos(2);
    private static final long AWAKE_NANOS = TimeUnit.MICROSECONDS.toNanos(50);
    private static final int FRAMES_PER_TURN = 64;

    private final Device device;
    private final Region bellMemory;
    private final Bell bell;
    private final List<End> ends = new CopyOnWriteArrayList<>();
    private final Thread thread;
    private volatile boolean closed;

    /** The device maps its peers, and outlives this. */
    public PipeReader(Device device) {
        this.device = device;
        this.bellMemory = device.allocate(Bell.BYTES);
        this.bell = new Bell(bellMemory.segment());
        this.thread = Threads.startDaemon("gda-requests", this::run);
    }

    public byte[] describeBell() {
        return bellMemory.descriptor();
    }

    /** The client makes the memory, so that a server needs no descriptor for it. */
    public Region allocatePipe() {
        return device.allocate(SharedPipe.BYTES);
    }

    /** The end takes over the client's memory. */
    public End openAsClient(Region memory, byte[] peerBell, Consumer<byte[]> receiver, Consumer<String> onDamage) {
        ResourceStack held = new ResourceStack();
        held.add(memory::close);
        return open(held, memory.segment(), true, peerBell, receiver, onDamage);
    }

    public End openAsServer(byte[] memory, byte[] peerBell, Consumer<byte[]> receiver, Consumer<String> onDamage) {
        ResourceStack held = new ResourceStack();
        return open(held, map(memory, SharedPipe.BYTES, held), false, peerBell, receiver, onDamage);
    }

    /** Call it once every end has been told to finish. */
    @Override
    public void close() {
        synchronized (this) {
            closed = true;
            bell.ring();
        }
        Threads.join(thread);
        ends.forEach(End::step); // if this is that thread
    }

    private End open(
            ResourceStack held,
            MemorySegment memory,
            boolean isClient,
            byte[] peerBell,
            Consumer<byte[]> receiver,
            Consumer<String> onDamage) {
        try {
            SharedPipe pipe = new SharedPipe(memory, isClient, new Bell(map(peerBell, Bell.BYTES, held)));
            End end = new End(pipe, held, receiver, onDamage);
            ends.add(end);
            wake();
            return end;
        } catch (RuntimeException e) {
            throw held.closeAfter(e);
        }
    }

    private synchronized void wake() {
        if (!closed) {
            bell.ring();
        }
    }

    private MemorySegment map(byte[] descriptor, long bytes, ResourceStack held) {
        RemoteRegion region = held.add(device.importRegion(descriptor), RemoteRegion::close);
        MemorySegment memory = region.mapped();
        if (memory == null || memory.byteSize() != bytes) {
            throw held.closeAfter(new GdaException("Cannot map the peer's memory for requests"));
        }
        return memory;
    }

    private void run() {
        PollLoop.enterPoller();
        long lastWork = System.nanoTime();
        while (!closed) {
            if (stepAll()) {
                lastWork = System.nanoTime();
                continue;
            }
            long idle = System.nanoTime() - lastWork;
            if (idle < SPIN_NANOS) {
                Thread.onSpinWait();
            } else if (idle < AWAKE_NANOS) {
                Waiter.giveWay();
            } else {
                // Work is done outside, or ringers would make system calls all the while.
                bell.sleepUnless(() -> closed || ends.stream().anyMatch(End::hasWork));
            }
        }
    }

    private boolean stepAll() {
        boolean worked = false;
        for (End end : ends) {
            worked |= end.step();
        }
        return worked;
    }

    /** One connection's pipe. */
    public final class End {
        private final SharedPipe pipe;
        private final ResourceStack held;
        private final Consumer<byte[]> receiver;
        private final Consumer<String> onDamage;
        private volatile @Nullable Runnable whenFinished;
        private boolean damaged;
        private boolean finished;

        private End(SharedPipe pipe, ResourceStack held, Consumer<byte[]> receiver, Consumer<String> onDamage) {
            this.pipe = pipe;
            this.held = held;
            this.receiver = receiver;
            this.onDamage = onDamage;
        }

        public void send(byte[] frame) {
            pipe.send(frame);
        }

        /** Hands over what has arrived, frees the pipe, and then runs {@code last}; all on the reader's thread. */
        public void finish(Runnable last) {
            pipe.close();
            whenFinished = last;
            wake();
        }

        private boolean hasWork() {
            return whenFinished != null || pipe.hasInput() || pipe.catchUp();
        }

        private boolean step() {
            if (finished) {
                return false;
            }
            Runnable last = whenFinished;
            boolean worked = read(last == null ? FRAMES_PER_TURN : (int) SharedPipe.BYTES);
            if (last == null || finished) {
                return worked;
            }
            finished = true;
            ends.remove(this);
            try {
                new Cleanup().run(held::close).run(last).finish();
            } catch (RuntimeException e) {
                LoggerFactory.getLogger(PipeReader.class).warn("Cannot free the memory for requests", e);
            }
            return true;
        }

        /** A receiver may close the node, which finishes this. */
        private boolean read(int most) {
            int turns = 0;
            try {
                for (; turns < most && !finished && !damaged && pipe.hasInput(); turns++) {
                    byte[] frame = pipe.next();
                    if (frame != null) {
                        receiver.accept(frame);
                    }
                }
            } catch (RuntimeException | Error e) {
                damaged = true;
                onDamage.accept(String.valueOf(e.getMessage()));
            }
            return (!finished && pipe.catchUp()) || turns > 0;
        }
    }
}
