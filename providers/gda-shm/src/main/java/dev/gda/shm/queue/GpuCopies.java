package dev.gda.shm.queue;

import dev.gda.api.GdaException;
import dev.gda.api.PieceList;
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

    /** Returns false if the request cannot start yet. The caller holds the local memory. */
    static boolean carryOut(DataPath path, WorkRequest request, PeerRegion remote) {
        if (request.opcode.isAtomic()) {
            throw new RequestError(Status.LOCAL_PROTECTION, "the result of an atomic must go to host memory");
        }
        if (remote.gpu == null && remote.mapped == null) {
            throw new RequestError(
                    Status.REMOTE_ACCESS,
                    "the GPU cannot reach host memory that the peer registered itself; have the library allocate it");
        }
        boolean isGet = request.opcode == Opcode.GET;
        LocalRegion local = Objects.requireNonNull(request.local);
        try {
            if (!(isGet ? path.beginRead(remote) : path.beginWrite(remote))) {
                return false;
            }
            try {
                if (request.pieces != null) {
                    startList(request, local, remote).await();
                } else {
                    long there = request.remoteAddress - remote.address;
                    copy(isGet, local, request.localAddress, remote, there, request.bytes);
                }
            } finally {
                end(path, request);
            }
            return true;
        } catch (MemoryFaultException e) {
            throw RequestError.of(e);
        } catch (GdaException e) {
            throw failed(e);
        } finally {
            path.endWrite();
        }
    }

    static GpuSharing.StartedList startList(WorkRequest request, LocalRegion local, PeerRegion remote) {
        GpuSharing.Shared ours = Objects.requireNonNull(local.gpu);
        GpuSharing.Shared theirs = Objects.requireNonNull(remote.gpu);
        long here = request.localAddress - local.address;
        long there = request.remoteAddress - remote.address;
        PieceList pieces = Objects.requireNonNull(request.pieces);
        return request.opcode == Opcode.GET
                ? ours.startPieces(here, theirs, there, pieces)
                : theirs.startPieces(there, ours, here, pieces);
    }

    /** Call it once the GPU has stopped working on a request. It wipes and fails a get that was overtaken. */
    static void end(DataPath path, WorkRequest request) {
        PieceList pieces = request.pieces;
        request.pieces = null; // or the queue's slots would keep a thousand lists from the collector
        if (request.opcode != Opcode.GET) {
            return;
        }
        PeerRegion remote = Objects.requireNonNull(request.remote);
        LocalRegion local = Objects.requireNonNull(request.local);
        if (pieces == null) {
            path.endRead(remote, local, request.localAddress, request.bytes);
        } else {
            path.endRead(remote, local, request.localAddress, pieces, 0, pieces.count());
        }
    }

    static RequestError failed(RuntimeException cause) {
        return new RequestError(Status.GENERAL, "the GPU's copy failed: " + cause.getMessage());
    }

    private static void copy(
            boolean isGet, LocalRegion local, long address, PeerRegion remote, long there, long bytes) {
        long here = address - local.address;
        if (local.gpu != null && remote.gpu != null) {
            (isGet ? local.gpu : remote.gpu)
                    .copyFrom(isGet ? here : there, isGet ? remote.gpu : local.gpu, isGet ? there : here, bytes);
        } else if (local.gpu != null) {
            move(isGet, local.gpu, here, Objects.requireNonNull(remote.mapped).asSlice(there, bytes));
        } else if (local.plain != null) {
            // By its address, since its owner could not close the arena of a segment that is in a native call.
            move(!isGet, Objects.requireNonNull(remote.gpu), there, Libc.memoryAt(address, bytes));
        } else {
            try (Arena arena = Arena.ofConfined()) { // the driver must not touch a file that may shrink
                MemorySegment staging = arena.allocate(bytes);
                if (isGet) {
                    Objects.requireNonNull(remote.gpu).read(there, staging);
                    local.write(staging, 0, address, bytes);
                } else {
                    local.read(address, staging, 0, bytes);
                    Objects.requireNonNull(remote.gpu).write(there, staging);
                }
            }
        }
    }

    private static void move(boolean toGpu, GpuSharing.Shared gpu, long offset, MemorySegment host) {
        if (toGpu) {
            gpu.write(offset, host);
        } else {
            gpu.read(offset, host);
        }
    }
}
