package dev.gda.sim.nic;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import dev.gda.api.os.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.List;

/** Sleeps, for microseconds if need be, until a socket is ready or another thread calls {@link #wake}. */
final class SocketPoller {
    /** Told what a socket is ready for. A hang-up or an error counts as both. */
    interface Watched {
        void ready(boolean toRead, boolean toWrite);
    }

    private static final int ENTRY_BYTES = 8;
    private static final int POLLIN = 1;
    private static final int POLLOUT = 4;
    private static final long NANOS_PER_SECOND = 1_000_000_000;

    private final MemorySegment ppoll = Libc.function("ppoll");
    private final MemorySegment state;
    private final MemorySegment timeout;
    private final MemorySegment wakeCount;
    private final int wakeUp;
    private final Watched clearWakeUp;
    private final List<Watched> watched = new ArrayList<>();
    private MemorySegment entries = MemorySegment.NULL;

    SocketPoller(Arena arena) {
        state = Libc.newCallState(arena);
        timeout = arena.allocate(JAVA_LONG, 2);
        wakeCount = arena.allocate(JAVA_LONG);
        wakeUp = Sockets.required(Libc.call("eventfd", 0, Libc.NONBLOCK_AND_CLOEXEC));
        clearWakeUp = (_, _) -> Libc.call("eventfd_read", wakeUp, wakeCount.address());
    }

    /** Adds a socket to the next {@link #sleep}. */
    void watch(int socket, boolean reads, boolean writes, Watched watcher) {
        long at = (long) watched.size() * ENTRY_BYTES;
        if (at == entries.byteSize()) {
            entries = Arena.ofAuto()
                    .allocate(2 * at + 16 * ENTRY_BYTES, ENTRY_BYTES)
                    .copyFrom(entries);
        }
        entries.set(JAVA_INT, at, socket);
        entries.set(JAVA_SHORT, at + 4, (short) ((reads ? POLLIN : 0) | (writes ? POLLOUT : 0)));
        entries.set(JAVA_SHORT, at + 6, (short) 0);
        watched.add(watcher);
    }

    int count() {
        return watched.size();
    }

    void sleep(long nanos) {
        watch(wakeUp, true, false, clearWakeUp);
        timeout.setAtIndex(JAVA_LONG, 0, nanos / NANOS_PER_SECOND);
        timeout.setAtIndex(JAVA_LONG, 1, nanos % NANOS_PER_SECOND);
        try {
            Libc.invoke(ppoll, state, entries.address(), watched.size(), timeout.address(), 0, 0, 0);
        } finally {
            Reference.reachabilityFence(entries);
        }
    }

    /** Hands out what the last sleep found, and forgets the sockets. */
    void deliver() {
        for (int i = 0; i < watched.size(); i++) {
            int events = entries.get(JAVA_SHORT, (long) i * ENTRY_BYTES + 6);
            if (events != 0) {
                watched.get(i).ready((events & ~POLLOUT) != 0, (events & ~POLLIN) != 0);
            }
        }
        watched.clear();
    }

    /** Any thread may call this. */
    void wake() {
        Libc.call("eventfd_write", wakeUp, 1);
    }

    void close() {
        Libc.call("close", wakeUp);
    }
}
