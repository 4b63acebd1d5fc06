package dev.gda.shm;

import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.Status;
import dev.gda.api.spi.GpuSharing;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.ServiceLoader;
import org.jspecify.annotations.Nullable;

/**
 * Requests that touch GPU memory, where {@code gda-gpu} is on the path. The {@link Courier} moves their bytes with the
 * GPU's copies. The owner applies atomics, which are therefore atomic against each other but not against a kernel's.
 */
final class GpuAccess {
    private GpuAccess() {}

    static @Nullable GpuSharing find() {
        return ServiceLoader.load(GpuSharing.class, GpuAccess.class.getClassLoader())
                .findFirst()
                .orElse(null);
    }

    static GpuSharing require(@Nullable GpuSharing sharing) {
        if (sharing == null) {
            throw new GdaException("The peer's region is GPU memory. Put gda-gpu on the path to reach it.");
        }
        return sharing;
    }

    static GpuSharing.Shared open(@Nullable GpuSharing sharing, GpuMemory memory) {
        if (!require(sharing).serves(memory.kind())) {
            throw new GdaException("Cannot register " + memory.kind() + " memory: there is no such GPU or driver here."
                    + " Gpu.obstacle() says why.");
        }
        return require(sharing).open(memory);
    }

    /** Returns whether this is the one to carry out an errand. */
    static boolean handles(Errand errand, PeerRegion remote) {
        return (errand.local != null && errand.local.gpu != null)
                || (remote.gpu != null && errand.kind.right != Extent.ATOMIC);
    }

    /** {@code inline} holds the data of a put without a local region. */
    static void carryOut(Route route, Errand errand, PeerRegion remote, MemorySegment inline) {
        if (errand.kind.right == Extent.ATOMIC) {
            throw new Refusal(Status.LOCAL_PROTECTION, "the result of an atomic must go to host memory");
        }
        if (remote.gpu == null && remote.memory == null) {
            throw new Refusal(
                    Status.REMOTE_ACCESS,
                    "the GPU cannot reach host memory that the peer registered itself; have the library allocate it");
        }
        try {
            if (errand.kind == Errand.Kind.GET) {
                route.beginRead(remote);
                get(errand, Objects.requireNonNull(errand.local), remote);
                route.endRead(remote);
            } else {
                route.write(remote, () -> put(errand, remote, inline));
            }
        } catch (GdaException e) {
            throw new Refusal(Status.GENERAL, "the GPU's copy failed: " + e.getMessage());
        }
    }

    /** With the region's monitor held. Returns the old value. */
    static long atomic(GpuSharing.Shared gpu, long offset, boolean add, long expected, long value) {
        long[] word = new long[1];
        gpu.read(offset, MemorySegment.ofArray(word));
        if (add || word[0] == expected) {
            gpu.write(offset, MemorySegment.ofArray(new long[] {add ? word[0] + value : value}));
        }
        return word[0];
    }

    private static void put(Errand errand, PeerRegion remote, MemorySegment inline) {
        LocalRegion local = errand.local;
        long from = local == null ? errand.localAddress : errand.localAddress - local.address;
        long to = errand.remoteAddress - remote.address;
        if (remote.gpu == null) {
            GpuSharing.Shared source = Objects.requireNonNull(Objects.requireNonNull(local).gpu);
            source.read(from, Objects.requireNonNull(remote.memory).asSlice(to, errand.bytes));
        } else if (errand.kind == Errand.Kind.PUT_WORD) {
            remote.gpu.write(to, MemorySegment.ofArray(new long[] {errand.value}));
        } else if (local != null && local.gpu != null) {
            remote.gpu.copyFrom(to, local.gpu, from, errand.bytes);
        } else {
            remote.gpu.write(to, (local == null ? inline : local.memory).asSlice(from, errand.bytes));
        }
    }

    private static void get(Errand errand, LocalRegion local, PeerRegion remote) {
        long to = errand.localAddress - local.address;
        long from = errand.remoteAddress - remote.address;
        if (local.gpu == null) {
            Objects.requireNonNull(remote.gpu).read(from, local.memory.asSlice(to, errand.bytes));
        } else if (remote.gpu == null) {
            local.gpu.write(to, Objects.requireNonNull(remote.memory).asSlice(from, errand.bytes));
        } else {
            local.gpu.copyFrom(to, remote.gpu, from, errand.bytes);
        }
    }
}
