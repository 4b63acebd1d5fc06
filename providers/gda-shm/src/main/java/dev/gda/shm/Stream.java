package dev.gda.shm;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import dev.gda.api.os.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * The socket between a {@link Courier} and its helper. It copies straight to and from regions, in steps that never
 * block, so that a region can be deregistered, or the stream cut, between any two. One thread at a time, but any may
 * {@link #cut}. A failure is a {@link Refusal}.
 */
final class Stream {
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
    private final int patienceMillis;
    private boolean cut;

    /** Takes a non-blocking socket over. A negative patience never runs out. */
    Stream(int socket, int patienceMillis) {
        this.socket = socket;
        this.patienceMillis = patienceMillis;
        pollEntry.set(JAVA_INT, 0, socket);
    }

    void write(MemorySegment scratch, long offset, long bytes) {
        move(true, null, scratch.address() + offset, bytes);
    }

    void read(MemorySegment scratch, long bytes) {
        move(false, null, scratch.address(), bytes);
    }

    /** Returns how many bytes went, which is fewer if {@code region} was deregistered or is not backed by memory. */
    long move(boolean out, @Nullable LocalRegion region, long address, long bytes) {
        long done = 0;
        while (done < bytes) {
            long step = region == null
                    ? step(out, address + done, bytes - done)
                    : step(out, region, address + done, bytes - done);
            if (step > 0) {
                done += step;
            } else if (step == -Libc.EFAULT) {
                break;
            } else if (step == -Libc.EAGAIN || step == -Libc.EINTR) {
                await(out ? POLLOUT : POLLIN);
            } else {
                throw Refusal.peerLost("has died or closed its device");
            }
        }
        return done;
    }

    /** Once this returns, the stream touches no region again. */
    synchronized void cut() {
        if (!cut) {
            cut = true;
            Libc.call("shutdown", socket, Libc.SHUT_RDWR);
        }
    }

    /** For the thread that uses the stream. */
    void close() {
        cut();
        Libc.call("close", socket);
    }

    private long step(boolean out, LocalRegion region, long address, long bytes) {
        synchronized (region) {
            return region.isUsable() ? step(out, address, bytes) : -Libc.EFAULT;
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
        if ((int) Libc.invoke(poll, state, pollEntry.address(), 1, patienceMillis, 0, 0, 0) == 0) {
            throw Refusal.peerLost("has been silent for " + patienceMillis + " ms (GDA_LIVENESS)");
        }
    }
}
