package dev.gda.shm;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.os.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Has the kernel read a peer's memory that is not mapped here: from its file, or by cross-memory attach. Writes never go
 * this way: a stopped writer could not be kept from landing after deregistration, nor from hitting a stranger who has
 * inherited the process id.
 */
final class Attach {
    private static final long LOCAL_VECTOR = 0;
    private static final long REMOTE_VECTOR = 16;

    private final Route route;
    private int process;
    private @Nullable Call call;

    /** With a {@code process} of 0 it never tries to attach. */
    Attach(Route route, int process) {
        this.route = route;
        this.process = process;
    }

    /** Returns false if the owner must be asked instead. */
    boolean tryGet(LocalRegion to, long localAddress, PeerRegion from, long address, long bytes) {
        PeerFile file = from.file;
        if (file == null && process == 0) {
            return false;
        }
        if (call == null) {
            call = new Call();
        }
        if (file != null) {
            route.beginRead(from);
            synchronized (to) {
                to.requireUsable();
                file.read(localAddress, address, bytes, call.state);
            }
            route.endRead(from);
            return true;
        }
        MemorySegment vectors = call.vectors;
        vectors.set(JAVA_LONG, LOCAL_VECTOR, localAddress);
        vectors.set(JAVA_LONG, LOCAL_VECTOR + Long.BYTES, bytes);
        vectors.set(JAVA_LONG, REMOTE_VECTOR, address);
        vectors.set(JAVA_LONG, REMOTE_VECTOR + Long.BYTES, bytes);
        route.beginRead(from);
        long copied;
        synchronized (to) {
            to.requireUsable();
            long at = vectors.address();
            copied = Libc.invoke(call.function, call.state, process, at + LOCAL_VECTOR, 1, at + REMOTE_VECTOR, 1, 0);
        }
        route.endRead(from);
        if (copied < 0 && Libc.errno(call.state) != Libc.EFAULT) {
            process = 0; // forbidden by Yama, a sandbox or another user id; or the peer is gone
        }
        return copied == bytes;
    }

    private static final class Call {
        final MemorySegment function = Libc.function("process_vm_readv");
        final MemorySegment vectors = Arena.ofAuto().allocate(JAVA_LONG, 4);
        final MemorySegment state = Libc.newCallState(Arena.ofAuto());
    }
}
