package dev.gda.shm.queue;

import dev.gda.api.GdaException;
import dev.gda.api.Status;
import dev.gda.api.base.MemoryFaultException;
import dev.gda.api.os.Libc;
import dev.gda.api.spi.GpuSharing;
import dev.gda.shm.agent.Opcode;
import dev.gda.shm.region.LocalRegion;
import dev.gda.shm.region.PeerRegion;
import dev.gda.shm.region.RequestError;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/** Puts and gets that touch GPU memory, which the GPU's driver copies. */
final class GpuCopies {
    private GpuCopies() {}

    /** The target's agent applies an atomic to GPU memory. */
    static boolean handles(WorkRequest request, PeerRegion remote) {
        return (request.local != null && request.local.gpu != null)
                || (remote.gpu != null && !request.opcode.isAtomic());
    }

    /** Returns false if the request cannot start yet. {@code inline} holds the data of an inline put. */
    static boolean carryOut(DataPath path, WorkRequest request, PeerRegion remote, MemorySegment inline) {
        if (request.opcode.isAtomic()) {
            throw new RequestError(Status.LOCAL_PROTECTION, "the result of an atomic must go to host memory");
        }
        if (remote.gpu == null && remote.mapped == null) {
            throw new RequestError(
                    Status.REMOTE_ACCESS,
                    "the GPU cannot reach host memory that the peer registered itself; have the library allocate it");
        }
        boolean isGet = request.opcode == Opcode.GET;
        try {
            boolean open = isGet ? path.beginRead(remote) : path.beginWrite(remote);
            if (open && isGet) {
                LocalRegion local = Objects.requireNonNull(request.local);
                get(request, local, remote);
                path.endRead(remote, local, request.localAddress, request.bytes);
            } else if (open) {
                put(request, remote, inline);
            }
            return open;
        } catch (MemoryFaultException e) {
            throw RequestError.of(e);
        } catch (GdaException e) {
            throw new RequestError(Status.GENERAL, "the GPU's copy failed: " + e.getMessage());
        } finally {
            path.endWrite();
        }
    }

    private static void put(WorkRequest request, PeerRegion remote, MemorySegment inline) {
        LocalRegion local = request.local;
        long from = local == null ? request.localAddress : request.localAddress - local.address;
        long to = request.remoteAddress - remote.address;
        long bytes = request.bytes;
        if (remote.gpu == null) {
            GpuSharing.Shared source = Objects.requireNonNull(Objects.requireNonNull(local).gpu);
            source.read(from, Objects.requireNonNull(remote.mapped).asSlice(to, bytes));
        } else if (request.opcode == Opcode.PUT_WORD) {
            remote.gpu.write(to, MemorySegment.ofArray(new long[] {request.value}));
        } else if (local == null) {
            remote.gpu.write(to, inline.asSlice(from, bytes));
        } else if (local.gpu != null) {
            remote.gpu.copyFrom(to, local.gpu, from, bytes);
        } else {
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment host = forDriver(local, from, bytes, arena);
                if (local.plain == null) {
                    local.read(request.localAddress, host, 0, bytes);
                }
                remote.gpu.write(to, host);
            }
        }
    }

    private static void get(WorkRequest request, LocalRegion local, PeerRegion remote) {
        long to = request.localAddress - local.address;
        long from = request.remoteAddress - remote.address;
        long bytes = request.bytes;
        if (local.gpu == null) {
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment host = forDriver(local, to, bytes, arena);
                Objects.requireNonNull(remote.gpu).read(from, host);
                if (local.plain == null) {
                    local.write(host, 0, request.localAddress, bytes);
                }
            }
        } else if (remote.gpu == null) {
            local.gpu.write(to, Objects.requireNonNull(remote.mapped).asSlice(from, bytes));
        } else {
            local.gpu.copyFrom(to, remote.gpu, from, bytes);
        }
    }

    /**
     * A mapped file goes through a staging buffer. Other memory, which the caller holds, is given by its address, since
     * its owner could not close the arena of a segment that is in a native call.
     */
    private static MemorySegment forDriver(LocalRegion local, long offset, long bytes, Arena staging) {
        return local.plain == null ? staging.allocate(bytes) : Libc.memoryAt(local.address + offset, bytes);
    }
}
