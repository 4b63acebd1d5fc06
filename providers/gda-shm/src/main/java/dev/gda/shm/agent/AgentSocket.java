package dev.gda.shm.agent;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.MemoryFaultException;
import dev.gda.api.concurrent.RunningClock;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Poll;
import dev.gda.shm.region.RequestError;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * One end of the socket to a target's agent. The kernel copies straight to and from regions, in steps that never block,
 * so that a region can be deregistered, or the socket cut, between any two. One thread at a time, but any may
 * {@link #cut}. A failure is a {@link RequestError}.
 */
final class AgentSocket {
    private static final int MSG_NOSIGNAL = 0x4000;
    private static final short POLLIN = 1;
    private static final short POLLOUT = 4;
    private static final int POLL_EVENTS = 4;

    private final MemorySegment send = Libc.function("send");
    private final MemorySegment receive = Libc.function("recv");
    private final MemorySegment poll = Libc.function("poll");
    private final MemorySegment state = Libc.newCallState(Arena.ofAuto());
    private final MemorySegment pollEntry = Arena.ofAuto().allocate(JAVA_INT, 2);
    private final int socket;
    private final Duration patience;
    private boolean cut;

    /** Takes a non-blocking socket over. A patience of zero never runs out. */
    AgentSocket(int socket, Duration patience) {
        this.socket = socket;
        this.patience = patience;
        pollEntry.set(JAVA_INT, 0, socket);
    }

    void write(MemorySegment scratch, long bytes) {
        move(true, null, scratch.address(), bytes);
    }

    void read(MemorySegment scratch, long bytes) {
        move(false, null, scratch.address(), bytes);
    }

    /** Returns how many bytes went, which is fewer if {@code memory} was deregistered or has lost a page. */
    long move(boolean out, @Nullable LocalMemory memory, long address, long bytes) {
        long done = 0;
        while (done < bytes) {
            long step = memory == null
                    ? step(out, address + done, bytes - done)
                    : step(out, memory, address + done, bytes - done);
            if (step > 0) {
                done += step;
            } else if (step == -Libc.EFAULT) {
                break;
            } else if (step == -Libc.EAGAIN || step == -Libc.EINTR) {
                await(out ? POLLOUT : POLLIN);
            } else {
                throw RequestError.peerLost("has died, closed its device, or can start no thread to serve this one");
            }
        }
        return done;
    }

    /** Once this returns, the socket touches no region again. */
    synchronized void cut() {
        if (!cut) {
            cut = true;
            Libc.call("shutdown", socket, Libc.SHUT_RDWR);
        }
    }

    /** For the thread that uses the socket. */
    void close() {
        cut();
        Libc.call("close", socket);
    }

    private long step(boolean out, LocalMemory memory, long address, long bytes) {
        try {
            memory.hold();
        } catch (MemoryFaultException gone) {
            return -Libc.EFAULT;
        }
        try {
            return step(out, address, bytes);
        } finally {
            memory.drop();
        }
    }

    private synchronized long step(boolean out, long address, long bytes) {
        if (cut) {
            return 0;
        }
        long result = Libc.invoke(out ? send : receive, state, socket, address, bytes, out ? MSG_NOSIGNAL : 0, 0, 0);
        return result < 0 ? -Libc.errno(state) : result;
    }

    private void await(short event) {
        pollEntry.set(JAVA_SHORT, POLL_EVENTS, event);
        long millis = patience.isZero() ? Poll.FOR_EVER : TimeUnit.NANOSECONDS.toMillis(RunningClock.STEP_NANOS);
        long start = RunningClock.nanos();
        while ((int) Libc.invoke(poll, state, pollEntry.address(), 1, millis, 0, 0, 0) == 0) {
            if (RunningClock.nanos() - start >= Waiter.nanos(patience)) {
                throw RequestError.peerLost("has been silent for " + patience.toMillis() + " ms (GDA_LIVENESS)");
            }
        }
    }
}
